"""The tests of the Parquet store, on whichever platform `spark` is."""

from tests.store.test_parquet import *  # noqa: F403
