"""Follows another process from a timer, so that the window stays alive."""

from collections.abc import Callable

import qt

from ProstAttentionSlicer.running.process import Process


class Watch:
    """Shows one process at a time on a progress bar."""

    def __init__(
        self, bar: qt.QProgressBar, interval_ms: int, on_tick: Callable[[], None] | None = None
    ) -> None:
        self._bar, self._on_tick = bar, on_tick
        self.process: Process | None = None
        self._timer = qt.QTimer()
        self._timer.interval = interval_ms
        self._timer.connect("timeout()", self._poll)

    def start(self, process: Process, on_end: Callable[[], None]) -> None:
        """Follow a process, and call `on_end` unless it is cancelled."""
        self.process, self._on_end, self._is_collected = process, on_end, False
        self._bar.value, self._bar.format = process.progress
        self._timer.start()

    def cancel(self) -> None:
        """Stop the process, if there is one."""
        self._timer.stop()
        process, self.process = self.process, None
        if process is not None:
            process.cancel()

    def _poll(self) -> None:
        if self.process is None:
            return
        if self._is_collected:
            self._timer.stop()
            self.process = None
            self._on_end()
        elif self.process.is_done:
            # A tick of its own, so that the window is never held for both reading and showing.
            self.process.collect()
            self._is_collected = True
        else:
            self._bar.value, self._bar.format = self.process.progress
            if self._on_tick is not None:
                self._on_tick()
