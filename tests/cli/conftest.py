import pytest


@pytest.fixture(autouse=True)
def _every_command_runs_in_an_empty_folder(in_empty_folder):
    pass
