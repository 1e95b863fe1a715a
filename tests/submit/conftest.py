import pytest

from tests.submit.machine import bare_machine


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    return bare_machine(tmp_path_factory.mktemp("python"))
