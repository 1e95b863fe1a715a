"""The forms that lean most on Spark's own functions, on every platform."""

from tests.core.test_saved_scores import (  # noqa: F401
    test_a_backfill_gives_what_the_single_dates_give,
    test_json_as_structs_and_as_text,
    test_printed_scores,
)
