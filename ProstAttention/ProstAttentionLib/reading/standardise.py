"""Checks a pair of images, and brings them to one axis order and one ADC unit."""

import numpy as np
import SimpleITK as sitk

from ProstAttentionLib.errors import InputError, NotAnAdcError
from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.imaging.exam import SIMULATED_KEY, Exam
from ProstAttentionLib.imaging.geometry import Grid, to_axial_order
from ProstAttentionLib.reading.limits import MAX_EXTENT_MM, check_voxel_count
from ProstAttentionLib.reading.pair import ImagePair

_FEWEST_SLICES = 5
_SMALLEST_EXTENT_MM = 10.0
_STEEPEST_TILT_DEGREES = 55.0
_SAME_IMAGE_CORRELATION = 0.97

_ADC_UNIT_FACTORS = (1.0, 1e3, 1e6, 1e12)
"""From 10⁻⁶ mm²/s, 10⁻³ mm²/s, mm²/s and m²/s to the first of them."""
_BRIGHT_ADC = (400.0, 8000.0)
"""Where an ADC's 95th percentile can lie. This picks the unit; the gland is checked later."""
_SMALLEST_MEASURED_ADC = 50.0
"""No tissue is this low; such values are padding that interpolation has smeared."""


def to_exam(pair: ImagePair) -> Exam:
    """Build an exam, or raise an error that says what is wrong with the images."""
    notes = list(pair.notes)
    t2w = _clean_t2w(_checked(pair.t2w, "T2w", notes))
    if not pair.has_adc:
        adc = t2w * 0
    else:
        adc = _checked(pair.adc, "ADC", notes)
        _check_they_belong_together(t2w, adc)
        adc = Grid.of(adc).image(_clean_adc(sitk.GetArrayFromImage(adc)))
    return Exam(
        t2w,
        adc,
        Grid.of(pair.t2w),
        tuple(notes),
        simulated=pair.t2w.HasMetaDataKey(SIMULATED_KEY),
        source=pair.source,
        choices=pair.choices,
        read_dwi=pair.read_dwi,
    )


def _checked(image: sitk.Image, role: str, notes: list[str]) -> sitk.Image:
    """Return the image in axial order, with finite float32 voxels."""
    size = image.GetSize()
    if len(size) != 3 or min(size) < _FEWEST_SLICES:
        count = min(size) if len(size) == 3 else 1
        slices = "a single slice" if count == 1 else f"only {count} slices"
        raise InputError(f"The {role} has {slices}; give the whole axial series.")
    check_voxel_count(size, f"The {role}")
    extent_mm = np.array(size) * image.GetSpacing()
    if extent_mm.max() > MAX_EXTENT_MM or extent_mm.min() < _SMALLEST_EXTENT_MM:
        raise InputError(
            f"The {role} measures {' x '.join(f'{side:.4g}' for side in extent_mm)} mm, which is "
            "no pelvic MRI; correct its voxel size, in millimetres."
        )
    if "complex" in image.GetPixelIDTypeAsString():
        raise InputError(f"The {role} holds complex numbers; give the magnitude image.")
    ordered = to_axial_order(image)
    grid = Grid.of(ordered)
    if abs(grid.axes[2, 2]) < np.cos(np.radians(_STEEPEST_TILT_DEGREES)):
        raise InputError(f"The {role} is sagittal or coronal; give the axial series.")
    ordered = sitk.Cast(ordered, sitk.sitkFloat32)
    voxels = sitk.GetArrayViewFromImage(ordered)
    lowest, highest = voxels.min(), voxels.max()
    if not np.isfinite([lowest, highest]).all():
        voxels = np.nan_to_num(voxels, posinf=0, neginf=0)
        ordered = grid.image(voxels)
        lowest, highest = voxels.min(), voxels.max()
        notes.append(f"The {role} has NaN or infinite voxels, which were treated as not imaged.")
    if lowest == highest:
        raise InputError(f"The {role} is blank, so no prostate can be found; export it again.")
    return ordered


def _clean_t2w(image: sitk.Image) -> sitk.Image:
    """Put air at zero, as a standardised T2w does not, and trim the padding around the image."""
    grid, voxels = Grid.of(image), sitk.GetArrayViewFromImage(image)
    if voxels.min() < 0:
        voxels = np.maximum(voxels - min(float(np.percentile(_sparse(voxels), 0.5)), 0.0), 0)
        image = grid.image(voxels)
    imaged = grid.around(grid.corners_of(voxels > 0))
    return image if imaged.size == grid.size else image[grid.spans(imaged)]


def _clean_adc(voxels: Volume) -> Volume:
    """Convert to 10⁻⁶ mm²/s, with exactly 0 for padding."""
    voxels[np.ptp(voxels, axis=(1, 2)) == 0] = 0
    voxels *= adc_unit_factor(voxels)
    # The allowance keeps a value of exactly the floor on the same side in every unit.
    voxels[voxels < _SMALLEST_MEASURED_ADC - 0.01] = 0
    return np.minimum(voxels, _BRIGHT_ADC[1])


def adc_unit_factor(voxels: Volume) -> float:
    """Return what an ADC must be multiplied by to be in 10⁻⁶ mm²/s."""
    sample = _sparse(voxels)
    # The floor is relative here because the unit is still unknown.
    sample = sample[sample > 1e-3 * np.percentile(sample, 99.9)]
    bright = float(np.percentile(sample, 95)) if sample.size else 0.0
    for factor in _ADC_UNIT_FACTORS:
        if _BRIGHT_ADC[0] <= bright * factor <= _BRIGHT_ADC[1]:
            return factor
    raise NotAnAdcError(
        f"The image given as the ADC has values up to about {bright:.3g}, which fits no ADC unit, "
        "so it may be high-b DWI or rescaled; give the ADC map itself."
    )


def _check_they_belong_together(t2w: sitk.Image, adc: sitk.Image) -> None:
    native = Grid.of(t2w)
    size = (48, 48, min(native.size[2], 24))
    spacing_mm = tuple((np.array(native.size) * native.spacing_mm / size).tolist())
    probe = native.recentred(native.centre_mm, size, spacing_mm)
    shared = (
        probe.values(Grid.of(adc).image(np.ones(adc.GetSize()[::-1], np.float32))).ravel() > 0.5
    )
    if shared.sum() < 20:
        raise InputError(
            "The T2w and the ADC do not overlap in patient space; give two series of the same "
            "exam, with their original positions."
        )
    first, second = (probe.values(image).ravel()[shared].astype(float) for image in (t2w, adc))
    if first.std() and second.std() and np.corrcoef(first, second)[0, 1] > _SAME_IMAGE_CORRELATION:
        raise InputError("The same image was given twice; give the T2w and then the ADC.")


def _sparse(voxels: Volume) -> Volume:
    """Return enough voxels for a percentile."""
    step = max(1, voxels.shape[1] // 96)
    return voxels[:, ::step, ::step].ravel()
