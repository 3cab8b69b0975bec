"""What the panel's sections share."""

import logging
import traceback
from collections.abc import Callable

import qt

from ProstAttentionLib.errors import InputError, describe
from ProstAttentionLib.model.network import Device
from ProstAttentionSlicer.logic import ProstAttentionLogic
from ProstAttentionSlicer.scene.result import SceneResult


class Panel:
    """The widgets, the logic, and the result on show."""

    def __init__(self, ui: qt.QObject, logic: ProstAttentionLogic) -> None:
        self.ui, self.logic = ui, logic
        self.is_refreshing = False
        self.request_refresh: Callable[[], None] = lambda: None

    @property
    def result(self) -> SceneResult | None:
        """The selected T2w's result."""
        return self.logic.result_for(self.logic.selected("T2w"))

    @property
    def model(self) -> str | None:
        """The chosen model's folder, or None for the bundled one."""
        return self.logic.getParameterNode().GetParameter("Model") or None

    @property
    def device(self) -> Device:
        """The chosen device."""
        return Device(self.logic.getParameterNode().GetParameter("Device") or Device.AUTO)

    def on(
        self,
        widget: qt.QWidget,
        signal: str,
        action: Callable[[], object],
        say_in: qt.QLabel = None,
    ) -> None:
        """Run an action when the user, and not a refresh, makes a widget emit a signal."""

        def slot(*_arguments: object) -> None:
            if not self.is_refreshing:
                self.attempt(action, say_in)

        widget.connect(signal, slot)

    def attempt(self, action: Callable[[], object], say_in: qt.QLabel = None) -> None:
        """Run an action, show its error if it has one, and refresh.

        Errors go into a label, because Slicer's message boxes copy their text to the log.
        """
        label = say_in or self.ui.errorLabel
        try:
            show_text(label, "")
            action()
        except Exception as error:  # noqa: BLE001
            show_text(label, explain(error))
        finally:
            self.request_refresh()


def explain(error: Exception) -> str:
    """Return one sentence for the user. A fault of ours is logged too."""
    if not isinstance(error, InputError | OSError):
        # Only its kind and place, since its text may hold patient data.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger(__name__).error("ProstAttention: %s at\n%s", type(error).__name__, frames)
    return describe(error)


def show_text(label: qt.QLabel, text: str) -> None:
    """Show a label's text, or hide the label if there is none."""
    label.text = text
    label.visible = bool(text)
