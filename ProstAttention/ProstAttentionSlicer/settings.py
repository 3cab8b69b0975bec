"""What Slicer remembers for the user from one session to the next."""

from enum import StrEnum

import qt


class Setting(StrEnum):
    """A key in Slicer's application settings. An unset one reads as an empty string."""

    MODEL = "ProstAttention/Model"
    DEVICE = "ProstAttention/Device"
    READER = "ProstAttention/Reader"
    PACS_HOST = "ProstAttention/PacsHost"
    PACS_PORT = "ProstAttention/PacsPort"
    PACS_TITLE = "ProstAttention/PacsTitle"

    def read(self) -> str:
        """Return the stored text."""
        return qt.QSettings().value(self.value) or ""

    def write(self, text: str) -> None:
        """Store a text."""
        qt.QSettings().setValue(self.value, str(text))
