import importlib

import pytest


@pytest.fixture
def htcondor(fake_legacy_schedd):
    return importlib.import_module("htcondor")


@pytest.fixture
def classad(fake_legacy_schedd):
    return importlib.import_module("classad")


@pytest.fixture
def schedd(htcondor):
    return htcondor.Schedd()


@pytest.fixture
def job(htcondor):
    return htcondor.Submit({"executable": "/bin/true", "My.Word": '"$(word)"'})
