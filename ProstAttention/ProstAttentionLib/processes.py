"""What every worker process does, whether it trains or analyses."""

import os
import threading


def exit_with_parent() -> None:
    """End this process when its parent does. An orphan would write over a resumed run's files."""
    # Late, because a plain run needs this file but not that.
    import multiprocessing

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
