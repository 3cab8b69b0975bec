"""Why an image file is refused. Messages name its role, since its name may identify the patient."""

from ProstAttentionLib.errors import InputError


def damaged_file(role: str) -> InputError:
    """Describe a file that is cut short or corrupt."""
    return InputError(
        f"The {role} file is truncated or damaged and cannot be read; export or copy it again."
    )


def no_orientation(role: str) -> InputError:
    """Describe a file that does not say how its voxels lie in the patient."""
    return InputError(
        f"The {role} file states no orientation, so the patient's left and right are unknown; "
        "convert it from DICOM again, or give the DICOM files."
    )
