"""Columns of a pandas frame that Spark has no type for."""

from decimal import Decimal

import pandas as pd
import pytest

from spark_eval import SparkEvalError
from spark_eval.given_frames import spark_frame


@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize("value", [Decimal("1" * 45), pd.Period("2027-01")], ids=["decimal", "period"])
def test_such_a_column_is_left_out_unless_it_is_needed(value):
    frame = pd.DataFrame({"y": [1], "odd": [value]})
    assert spark_frame(frame, "`evaluate`", ["y"]).columns == ["y"]
    with pytest.raises(SparkEvalError, match=r"no type for the column 'odd'.*[^.]\. Give"):
        spark_frame(frame, "`evaluate`", ["odd"])
