"""DICOM objects that refer to the T2w: SEG, SR and RTSTRUCT."""
