"""A gate on `max_drop`, over made-up histories."""

import numpy as np
import pytest

from spark_eval.monitoring.baselines import Baselines
from spark_eval.monitoring.figures import Figure, breaks
from spark_eval.monitoring.settings import Check
from tests.job.lake import june


def figures_of(days, metric="roc_auc"):
    """Each day is the value of each model, or just one value."""
    return [
        Figure(june(day), model, "*", "*", metric, "1", None, None, value)
        for day, values in enumerate(days, 1)
        for model, value in (values if isinstance(values, dict) else {"a": values}).items()
    ]


def verdicts(days, model=None, champions=(), also=(), **settings):
    """A letter per figure: Skipped, Passed or Failed."""
    check, figures = Check(metric="roc_auc", max_drop=0.05, **settings), figures_of(days)
    baselines = Baselines(
        check, [*figures, *also], {june(day): name for day, name in enumerate(champions, 1)}
    )
    found = ((one.value, baselines.of(one)) for one in figures if model in (None, one.model))
    return "".join(
        "S" if best is None else "PF"[breaks(check, "max_drop", value, best)] for value, best in found
    )


@pytest.mark.parametrize(("metric", "best"), [("roc_auc", max), ("brier", min)])
def test_the_baseline_is_the_best_mean_of_a_window(metric, best):
    values = np.random.default_rng(1).uniform(0.6, 0.9, 40)
    figures = figures_of(values, metric)
    baselines = Baselines(Check(metric=metric, max_drop=1, window=5), figures, {})
    means = np.convolve(values, np.ones(5) / 5, "valid")
    expected = [values[:day].mean() if day < 5 else best(means[: day - 4]) for day in range(1, 40)]
    assert [baselines.of(figure) for figure in figures[1:]] == pytest.approx(expected)


@pytest.mark.parametrize("good_days", [1, 3, 10])
def test_a_lasting_drop_fails_until_it_recovers(good_days):
    assert verdicts([1.0] * good_days + [0.75] * 30 + [0.99]) == "S" + "P" * (good_days - 1) + "F" * 30 + "P"


def test_a_new_normal_can_be_accepted():
    assert verdicts([1.0] * 8 + [0.75] * 4 + [0.6], baseline_from=june(11)).endswith("SPF")


def test_a_slow_decay_fails():
    # The first week's mean is 0.876, and the 11th value is the first under 0.826.
    assert verdicts(0.9 - 0.008 * np.arange(41)) == "S" + "P" * 9 + "F" * 31


def test_a_model_takes_over_the_history_of_the_one_it_follows():
    old, new, newer = {"v1": 0.9}, {"v2": 0.65}, {"v3": 0.66}
    assert verdicts([old] * 8 + [new] * 20 + [newer] * 2 + [{"v4": 0.9}]) == "S" + "P" * 7 + "F" * 22 + "P"
    # On trial beside the old one, it follows nobody yet.
    assert verdicts([old, old | new, old | new, new], "v2") == "SPF"


def test_models_that_are_replaced_together_each_follow_their_own():
    days = [{"eu_v1": 0.9, "us_v1": 0.7}, {"eu_v2": 0.7, "us_v2": 0.7}]
    assert (verdicts(days, "eu_v2"), verdicts(days, "us_v2")) == ("F", "P")


def test_a_new_champion_follows_the_old_one_that_stays_as_a_challenger():
    assert verdicts([{"old": 0.9}, {"new": 0.7, "old": 0.9}], "new", champions=["old", "new"]) == "F"


def test_a_slice_that_was_too_small_to_judge_sets_no_baseline():
    sizes = figures_of([3, 500, 500], "rows")
    assert verdicts([1.0, 0.8, 0.8], also=sizes, min_rows=100, window=1) == "SSP"


def test_a_history_is_handed_on_across_a_pause_and_through_any_number_of_versions():
    days = [{"eu_v1": 0.9, "us_v1": 0.7}, {"us_v1": 0.7}, {"eu_v2": 0.7, "us_v1": 0.7}]
    assert verdicts(days, "eu_v2") == "F"
    assert verdicts([{f"v{day}": 0.9} for day in range(520)] + [{"last": 0.7}], "last") == "F"


def test_a_threshold_that_moves_keeps_its_history_and_one_that_is_added_has_none():
    def baselines(*thresholds):
        (old,) = figures_of([0.9], "recall")
        new = [old._replace(eval_date=june(2), threshold=threshold) for threshold in thresholds]
        found = Baselines(Check(metric="recall", max_drop=0.1), [old._replace(threshold=0.5), *new], {})
        return list(map(found.of, new))

    assert baselines(0.55) == [0.9]
    assert baselines(0.5, 0.8) == [0.9, None]
