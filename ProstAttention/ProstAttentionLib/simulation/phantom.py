"""A procedural pelvis: ellipsoids and noise that resemble an axial prostate MRI."""

import numpy as np

from ProstAttentionLib.imaging.arrays import Volume
from ProstAttentionLib.simulation.fields import blur, ramp, random_field
from ProstAttentionLib.simulation.scan import NO_GRADE, Scan

Triple = tuple[float, float, float]


class _Canvas:
    """Two images, painted in LPS millimetres around the gland's centre."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, ...], spacing: Triple) -> None:
        self.rng, self.shape, self.pixel_mm = rng, shape, spacing[0]
        z, y, x = np.meshgrid(
            *[
                ((np.arange(size) - (size - 1) / 2) * step).astype(np.float32)
                for size, step in zip(shape, spacing[::-1], strict=True)
            ],
            indexing="ij",
            sparse=True,
        )
        self.x, self.y, self.z = x + 0.9 * self.field(9, 3), y + 0.9 * self.field(9, 3), z
        self.t2w, self.adc = np.zeros(shape, np.float32), np.zeros(shape, np.float32)

    def field(self, sigma_mm: float, sigma_slices: float = 0.5) -> Volume:
        return random_field(self.rng, self.shape, sigma_mm / self.pixel_mm, sigma_slices)

    def ellipsoid(self, centre: Triple, radii: Triple, *, paired: bool = False) -> Volume:
        axes = (np.abs(self.x) if paired else self.x, self.y, self.z)
        squared = sum(((a - c) / r) ** 2 for a, c, r in zip(axes, centre, radii, strict=True))
        return ramp((1 - np.sqrt(squared)) * min(radii), 0.6)

    def paint(self, share: Volume, t2w: float | Volume, adc: float | Volume) -> None:
        self.t2w += share * (t2w - self.t2w)
        self.adc += share * (adc - self.adc)


def pelvis(
    seed: int,
    shape: tuple[int, int, int] = (21, 256, 256),
    spacing_mm: Triple = (0.75, 0.75, 3.0),
    *,
    with_lesions: bool = True,
) -> Scan:
    """Build a phantom.

    Its lesions are a clear one in the patient's left peripheral zone and a faint one on the right.
    """
    rng = np.random.default_rng(seed)
    canvas = _Canvas(rng, shape, spacing_mm)
    size = rng.uniform(0.92, 1.12)
    _paint_surroundings(canvas, size)
    gland, peripheral = _paint_gland(canvas, size)

    lesion = np.zeros(shape, np.float32)
    for centre, radii, t2w, adc in (
        ((13 * size, 11 * size, 0.0), (7.5, 5.5, 7.0), 190, 680),
        ((-16 * size, 8 * size, -6.0), (4.0, 4.0, 4.5), 300, 1120),
    )[: 2 * with_lesions]:
        share = canvas.ellipsoid(centre, radii) * gland
        canvas.paint(share, t2w, adc)
        lesion = np.maximum(lesion, share)

    t2w_image = canvas.t2w * np.exp(0.06 * canvas.field(50, 10)) + 16 * canvas.field(0.4, 0.2)
    adc_image = blur(canvas.adc, 1.0 / spacing_mm[0]) + 60 * canvas.field(1.1, 0.2)
    return Scan(
        pixel_mm=spacing_mm[0],
        slice_mm=spacing_mm[2],
        t2w=np.abs(t2w_image),
        adc=np.where(adc_image > 300, adc_image, np.float32(0)),
        gland=gland,
        peripheral=peripheral,
        zones_known=True,
        lesion=lesion,
        lesion_weight=np.ones(shape, np.float32),
        grade=np.full(shape, NO_GRADE, np.int8),
    )


def _paint_surroundings(canvas: _Canvas, size: float) -> None:
    ellipsoid, paint = canvas.ellipsoid, canvas.paint
    streaks = canvas.field(1.3, 1.0)
    paint(ellipsoid((0, 5, 0), (175, 98, 900)), 610 + 60 * streaks, 60)
    muscle = 115 + 18 * streaks + 150 * ramp(canvas.field(1.0, 1.5) - 1.7, 0.3)
    for centre, radii in (
        ((44, 6, -8), (11, 34, 60)),  # obturator internus
        ((62, 70, 0), (50, 20, 200)),  # gluteus
        ((58, -52, -10), (30, 17, 80)),  # adductors
        ((23 * size, 26, -24), (5, 24, 26)),  # levator ani
    ):
        paint(ellipsoid(centre, radii, paired=True), muscle, 1150 + 120 * streaks)
    for centre, radii in (
        ((82, -6, 14), (24, 24, 26)),  # femoral heads
        ((17, -46, -6), (16, 8, 26)),  # pubic bones
        ((62, 32, -10), (10, 14, 50)),  # ischia
    ):
        cortex = (radii[0] + 2, radii[1] + 2, radii[2] + 2)
        paint(ellipsoid(centre, cortex, paired=True), 50, 0)
        paint(ellipsoid(centre, radii, paired=True), 430 + 45 * streaks, 100)
    rectum = (0, 19 * size + 15, 0)
    paint(ellipsoid(rectum, (15, 13, 300)), 170 + 25 * streaks, 1200)
    paint(ellipsoid(rectum, (9, 7, 300)), 70 + 40 * np.abs(streaks), 250)
    vesicles = ellipsoid((13, 14, 20 * size + 7), (13, 6, 9), paired=True)
    paint(vesicles, 560 + 170 * canvas.field(1.2), 1800)
    bladder = (0, -16, 20 * size + 21)
    paint(ellipsoid(bladder, (35, 30, 25)), 150, 1400)
    paint(ellipsoid(bladder, (31, 26, 21)), 900, 2900)
    paint(ellipsoid((0, 2, -20 * size - 8), (7, 7, 14)), 200 + 30 * streaks, 1300)  # sphincter


def _paint_gland(canvas: _Canvas, size: float) -> tuple[Volume, Volume]:
    def part(centre: Triple, radii: Triple) -> Volume:
        x, y, z = (size * value for value in centre)
        a, b, c = (size * value for value in radii)
        return canvas.ellipsoid((x, y, z), (a, b, c))

    gland = part((0, 0, 0), (24, 18.5, 20))
    transition = part((0, -6, 3), (17, 13.5, 18)) * gland
    canvas.paint(part((0, 0, 0), (25, 19.5, 21)), 210, 1300)
    canvas.paint(gland, 620 + 65 * canvas.field(1.1), 1780 + 90 * canvas.field(2.5))
    canvas.paint(part((0, -6, 3), (18, 14.5, 19)) * gland, 230, 1300)
    nodules = canvas.field(1.8, 0.8)
    canvas.paint(transition, 370 + 70 * nodules + 30 * canvas.field(0.7), 1400 + 110 * nodules)
    canvas.paint(part((0, -17, 3), (8, 3, 15)) * gland, 130, 1200)  # anterior stroma
    canvas.paint(part((0, -2, 0), (2, 2.5, 30)) * gland, 680, 1800)  # urethra
    return gland, gland - transition
