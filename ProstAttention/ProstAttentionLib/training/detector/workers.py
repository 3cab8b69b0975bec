"""Fits several networks, side by side or one after another, and says how far each is."""

import multiprocessing
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from ProstAttentionLib.errors import InputError
from ProstAttentionLib.model.network import Device
from ProstAttentionLib.model.network.segmenter import Segmenter
from ProstAttentionLib.processes import exit_with_parent
from ProstAttentionLib.training.detector.loop import FitProgress, FitTask, fit

_SECONDS_BETWEEN_LINES = 20


def training_device(device: Device) -> Device:
    """Resolve `auto`, `cpu` or `cuda` to a device that really works."""
    if device != Device.CPU and torch.cuda.is_available():
        try:
            torch.nn.Conv2d(1, 1, 1).cuda()(torch.zeros(1, 1, 1, 1, device="cuda")).item()
        except RuntimeError:
            pass
        else:
            return Device.CUDA
    if device == Device.CUDA:
        raise InputError("No working CUDA GPU was found; choose the CPU, or install CUDA torch.")
    return Device.CPU


def fit_all(
    jobs: Mapping[str, FitTask], at_once: int, report: Callable[[str], None]
) -> dict[str, Segmenter]:
    """Fit each job, by name and in order. With `at_once` above 1, `report` must be picklable."""
    if at_once > 1:
        threads = max(1, torch.get_num_threads() // at_once)
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(at_once, context, _start_worker, (threads,)) as pool:
            try:
                futures: dict[Path, Future[None]] = {}
                for name, job in jobs.items():
                    if job.follows is not None:
                        futures[job.follows].result()
                    futures[job.checkpoint] = pool.submit(_finish, name, job, report)
                for future in futures.values():
                    future.result()
            except BrokenProcessPool as error:
                raise InputError(
                    "A training process was killed, as for lack of memory; "
                    "repeat the command to resume, with fewer --jobs."
                ) from error
    # After the workers, this only loads their last checkpoints.
    return {name: _fit_with_progress(name, job, report) for name, job in jobs.items()}


def _start_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    exit_with_parent()


def _finish(name: str, job: FitTask, report: Callable[[str], None]) -> None:
    _fit_with_progress(name, job, report)


def _fit_with_progress(name: str, job: FitTask, report: Callable[[str], None]) -> Segmenter:
    last_line = -float("inf")

    def show(status: FitProgress) -> None:
        nonlocal last_line
        if status.done >= 1 or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line, done = time.monotonic(), min(status.done, 1)
            left = status.seconds * (1 - done) / done / 60
            report(f"{name}: {done:.0%}, loss {status.loss:.3f}, {left:.0f} min left")

    # NumPy's idle threads would spin on the cores that torch needs.
    with threadpool_limits(1, "blas"):
        return fit(job, show)
