"""Recognises one patient under several names."""

from collections.abc import Iterable


def merge_patients(images: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Give one name to all patients whom shared images link, directly or through others.

    `images` pairs each image's patient with its fingerprint, which is empty if it is unknown.
    The result maps every patient.
    """
    merged: dict[str, str] = {}
    first: dict[str, str] = {}
    for patient, fingerprint in images:
        drop = merged.setdefault(patient, patient)
        if fingerprint and (keep := merged[first.setdefault(fingerprint, patient)]) != drop:
            merged = {name: keep if group == drop else group for name, group in merged.items()}
    return merged
