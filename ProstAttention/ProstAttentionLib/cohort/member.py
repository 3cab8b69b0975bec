"""One exam of a cohort: where its files are, and what is known about it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.reading.image_files import read_image_file
from ProstAttentionLib.reading.inputs import read_pair
from ProstAttentionLib.reading.pair import ImagePair
from ProstAttentionLib.reference import TRANSITION_ZONE, UNCERTAIN, UNGRADED, Reference


@dataclass(frozen=True)
class Member:
    """Paths and facts only, so that a cohort of any size is small in memory."""

    id: str
    patient: str
    t2w: Path
    """Without `adc`, a DICOM study folder or a 4-D image."""
    adc: Path | None = None
    gland: Path | None = None
    zones: Path | None = None
    lesions: Path | None = None
    case_isup: int | None = None
    """The exam's highest grade group; 0 without cancer."""
    gland_by: str | None = None
    lesions_are_binary: bool = False
    """The lesion image marks significant cancer with any value, and gives no grades."""
    psa: str | None = None
    """As the table has it, since only a batch needs it to be a number."""
    problem: str | None = None
    """Why its row in the table cannot be used."""

    def read_images(self) -> ImagePair:
        """Read the T2w and the ADC."""
        return read_pair(self.t2w, self.adc)

    def read_reference(self) -> Reference:
        """Read and check the labels."""
        gland = _read_labels(self.gland, "gland", np.iinfo(np.uint8).max)
        if gland is not None and not sitk.GetArrayViewFromImage(gland).any():
            raise InputError("The gland mask is empty; outline the gland, or remove the file.")
        zones = _read_labels(self.zones, "zones", TRANSITION_ZONE)
        lesions = _read_labels(self.lesions, "lesions", UNCERTAIN)
        if lesions is not None:
            highest = sitk.GetArrayViewFromImage(lesions).max()
            # A 0/1 mask of a significant cancer would otherwise be read as grade group 1.
            if self.lesions_are_binary or (highest == 1 and (self.case_isup or 0) > 1):
                lesions = (lesions != 0) * UNGRADED
        return Reference(gland, zones, lesions)


def _read_labels(path: Path | None, role: str, highest: int) -> sitk.Image | None:
    if path is None:
        return None
    if not path.is_file():
        raise InputError(f"The {role} file does not exist; check its path.")
    image = read_image_file(path, role)
    values = sitk.GetArrayViewFromImage(image)
    if values.ndim != 3 or values.min() < 0 or values.max() > highest or (values % 1).any():
        raise InputError(
            f"The {role} file must be one volume of whole numbers from 0 to {highest}; relabel it."
        )
    return sitk.Cast(image, sitk.sitkUInt8)
