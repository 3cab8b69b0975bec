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
