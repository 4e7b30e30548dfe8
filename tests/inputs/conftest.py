import pytest

from tests.inputs.command import Command


@pytest.fixture
def wmlite(tmp_path):
    return Command(tmp_path.resolve())
