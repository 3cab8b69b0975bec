"""Errors that a user can act on. Each message is one sentence with the cause and the remedy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """The images, files or options given cannot be used."""


class NoProstateError(InputError):
    """The images hold no recognisable prostate, so nothing was assessed."""


class NotAnAdcError(InputError):
    """The image given as the ADC is something else."""


class ExportError(InputError):
    """An export could not be made. The result and the other exports were saved."""


def describe(error: Exception) -> str:
    """Put any failure into one sentence. Another library's text may quote a path or a header."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return file_problem(error)
    if isinstance(error, MemoryError):
        return "There was not enough memory; close other programs, and try again."
    place = next(filter(None, reversed(_our_lines(error))), "a library")
    return (
        f"ProstAttention met an unexpected {type(error).__name__} in {place}; "
        "please report this message, which holds no patient data."
    )


def continued(lead: str, sentence: str) -> str:
    """Put words before a message, within the one sentence."""
    if sentence.split(maxsplit=1)[0] in ("A", "An", "No", "The", "There", "This"):
        sentence = sentence[0].lower() + sentence[1:]
    return f"{lead}: {sentence}"


@contextmanager
def said_of(lead: str) -> Iterator[None]:
    """Say which of several exams a refusal is about."""
    try:
        yield
    except InputError as error:
        raise InputError(continued(lead, str(error))) from error


def file_problem(error: OSError) -> str:
    """Describe a failure to read or write, without the path, which may identify a patient."""
    cause = type(error).__name__
    if error.errno:
        cause = os.strerror(error.errno)
    elif any(_our_lines(error)[-1:]) and not error.filename:
        cause = str(error)
    if isinstance(error, PermissionError):
        return (
            f"A file could not be used ({cause}); close it in other programs, or check its rights."
        )
    return f"A file could not be used ({cause}); check its path, rights and disk."


def _our_lines(error: Exception) -> list[str]:
    """Name each line that an error passed through, innermost last. Others' lines are blank."""
    lines, step = [], error.__traceback__
    while step is not None:
        frame = step.tb_frame
        is_ours = frame.f_globals.get("__name__", "").startswith("ProstAttention")
        lines.append(f"{Path(frame.f_code.co_filename).name}:{step.tb_lineno}" if is_ours else "")
        step = step.tb_next
    return lines


def missing_extra(feature: str, extra: str) -> InputError:
    """Describe a feature whose optional packages are not installed."""
    return InputError(
        f"{feature} needs packages that are not installed; "
        f'run pip install ".[{extra}]" in the ProstAttention folder.'
    )
