from tests.submit.conftest import machine  # noqa: F401 (a fixture)
