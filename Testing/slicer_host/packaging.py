"""Stands in for `slicer.packaging`. A test says what pip does, by replacing its two functions."""

import slicer


def pip_check(_requirement):
    return False


def pip_install(requirements, constraints=None, **options):
    raise NotImplementedError


def pip_uninstall(requirements):
    raise NotImplementedError


def pip_ensure(requirements, constraints=None, *, requester=None, skip_in_testing=True):
    if skip_in_testing and slicer.app.testingEnabled():
        return
    if not slicer.util.confirmOkCancelDisplay(f"{requester} needs packages."):
        raise RuntimeError("declined")
    pip_install(requirements, constraints=constraints)
