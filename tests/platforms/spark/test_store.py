"""The tests of the Parquet store, on whichever platform `spark` is."""

from tests.store.conftest import *  # noqa: F403
from tests.store.test_parquet import *  # noqa: F403
from tests.store.test_writers import *  # noqa: F403
