"""Errors that a user can act on. Each message is one sentence with the cause and the remedy."""


class InputError(ValueError):
    """The images, files or options given cannot be used."""


class NoProstateError(InputError):
    """The images hold no recognisable prostate, so nothing was assessed."""


class NotAnAdcError(InputError):
    """The image given as the ADC is something else."""


def file_problem(error: OSError) -> str:
    """Describe a failure to read or write, without the path, which may identify a patient."""
    return f"A file could not be used ({error.strerror or error}); check its path, rights and disk."


def missing_extra(feature: str, extra: str) -> InputError:
    """Describe a feature whose optional packages are not installed."""
    return InputError(
        f"{feature} needs packages that are not installed; "
        f'run pip install ".[{extra}]" in the ProstAttention folder.'
    )
