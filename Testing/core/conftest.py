import pytest

from ProstAttentionLib.cli.main import main
from support.cohorts import write_cohort


@pytest.fixture
def command(capfd):
    """Run the command line, and return its status, output and error output."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def refusal(command):
    """Run a command that must end with status 2 and one line, and return that line."""

    def run(*arguments):
        status, _, errors = command(*arguments)
        assert status == 2
        assert len(errors.splitlines()) == 1
        return errors

    return run


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort") / "site", 4)
