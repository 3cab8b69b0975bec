"""DICOM input: headers are read with pydicom, and pixels only for the series that are used."""
