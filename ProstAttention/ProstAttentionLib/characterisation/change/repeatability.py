"""The least change that counts as one. Testing/benchmarks/prior.py measures these limits."""

from dataclasses import dataclass
from enum import StrEnum


class Trend(StrEnum):
    """How a measurement moved between two exams."""

    UP = "up"
    DOWN = "down"
    WITHIN_LIMITS = "within limits"
    """It moved no more than it does when nothing has changed."""


@dataclass(frozen=True)
class Limit:
    """A change counts if it exceeds both a share of the smaller value and an amount."""

    share: float
    amount: float

    def trend(self, prior: float, current: float) -> Trend:
        """Judge a change. Exchanging the exams gives the opposite answer."""
        if abs(current - prior) <= max(self.share * min(prior, current), self.amount):
            return Trend.WITHIN_LIMITS
        return Trend.UP if current > prior else Trend.DOWN


LESION_VOLUME_ML = Limit(0.6, 0.5)
LESION_DIAMETER_MM = Limit(0.5, 6.0)
LESION_ADC = Limit(0.1, 100.0)
GLAND_VOLUME_ML = Limit(0.07, 2.0)
SMALLEST_NEW_ML = 0.2
"""Smaller candidates come and go between two scans of an unchanged gland."""
