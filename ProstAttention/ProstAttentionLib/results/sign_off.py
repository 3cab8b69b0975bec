"""A signature, and the record of what was signed by which any later change is noticed."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

_SAME_MEASUREMENT = 0.11
"""Millimetres and ADC values are rounded to 0.1, which a file's own rounding can tip over."""


@dataclass(frozen=True)
class Snapshot:
    """The content of a report at one moment. Stored ones must match in every later release."""

    checksum: str
    """Of all that must stay exactly the same: the entries, and the shapes of the outlines."""
    measurements: tuple[float, ...]

    @classmethod
    def of(cls, facts: object, measurements: Iterable[float | None]) -> Self:
        """Record facts that JSON can hold, and measurements."""
        checksum = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]
        return cls(checksum, tuple(float(value or 0) for value in measurements))

    def matches(self, other: "Snapshot | None") -> bool:
        """Tell whether nothing has changed between two moments."""
        if other is None or len(self.measurements) != len(other.measurements):
            return False
        pairs = zip(self.measurements, other.measurements, strict=True)
        return self.checksum == other.checksum and all(
            abs(ours - theirs) < _SAME_MEASUREMENT for ours, theirs in pairs
        )


@dataclass(frozen=True)
class SignOff:
    """Who concluded a read, and when. It is a statement, not a cryptographic signature."""

    name: str
    time: str
    """In ISO 8601, with the offset from UTC."""
    signed: Snapshot

    @property
    def moment(self) -> datetime:
        """The `time`, in the signer's time zone."""
        return datetime.fromisoformat(self.time)
