"""The label joins and checks of `evaluate`, on every platform."""

from tests.job.test_library import (  # noqa: F401
    frame,
    test_a_table_of_labels_and_checks_need_no_date,
    test_labels_that_would_mislead_are_refused,
)
