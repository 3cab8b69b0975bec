"""Findings folders of drawn patches, for testing the commands. They say nothing about accuracy."""

import numpy as np


def write_findings(folder, patients=36, seed=0, signal=1.0):
    """Give each patient two findings. The higher the grade, the wider and darker the spot."""
    rng, rows, patches = np.random.default_rng(seed), ["patient,significant,isup,pirads"], []
    y, x = np.ogrid[-15:17, -16:16]
    for patient in range(patients):
        for grade in (patient % 4 + 1, 1):
            spot = signal * (grade > 1) * np.exp(-(x**2 + y**2) / (2 * (1 + grade / 2) ** 2))
            patches.append(np.clip(rng.uniform(0.45, 1, (2, 32, 32)) - 0.45 * spot, 0, 1))
            rows.append(f"{patient:03},{int(grade > 1)},{grade},{grade + 1}")
    folder.mkdir(parents=True)
    t2w, adc = np.array(patches, np.float32).swapaxes(0, 1)
    np.savez(folder / "patches.npz", t2=t2w, adc=adc)
    (folder / "findings.csv").write_text("\n".join(rows))
    return folder


def write_crops(folder, patients=32, seed=0, gain=1.0):
    """Write lesion crops, two for each patient. The higher the grade, the darker the ADC's spot."""
    rng, arrays = np.random.default_rng(seed), {}
    rows = ["patient,picai_id,zone,isup,t2_mm,adc_mm,gland_ml"]
    for patient in range(patients):
        for grade in (patient % 4 + 1, 0):
            side, index = int(rng.integers(6, 14)), len(rows) - 1
            y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
            adc = rng.normal(1500, 60, (side, side)) - 200 * grade * np.exp(-3 * (x**2 + y**2))
            arrays[f"adc_{index}"] = gain * adc
            arrays[f"t2_{index}"] = rng.uniform(100, 400, (4 * side, 4 * side))
            zone, gland_ml = rng.choice(["PZ", "tz", "AS", ""]), rng.choice(["30", "55.5", ""])
            rows.append(f"P{patient},{10000 + patient}_1,{zone},{grade},0.5,2,{gland_ml}")
    folder.mkdir(parents=True)
    np.savez(folder / "crops.npz", **arrays)
    (folder / "findings.csv").write_text("\n".join(rows))
    return folder
