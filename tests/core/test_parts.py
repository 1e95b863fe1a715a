"""The engine's parts, without Spark."""

import pickle
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from spark_eval.arrays import Segments, bin_of, sort_order, sums_by_code
from spark_eval.counting.messages import assemble
from spark_eval.counting.tasks import read_before_writing
from spark_eval.metrics.catalog import OPTIMA
from spark_eval.statistics.points import room_for_optima
from spark_eval.statistics.states import Best, Maximum, Moments, Total
from spark_eval.statistics.sums import Counts

VALUES = {
    "spread": lambda random: random.normal(size=50_000),
    "the whole span": lambda random: np.r_[random.normal(size=50_000), -1.7e308, 1.7e308, 5e-324],
    "crowded": lambda random: np.r_[0.2 + random.random(50_000) * 1e-13, 0.0, -1.0],
    "tied": lambda random: random.integers(-3, 4, 50_000) / 2,
    "extreme": lambda random: random.choice([-1, 1], 50_000) * 10 ** random.uniform(-320, 308, 50_000),
    "alone": lambda random: np.array([0.5]),
}


@pytest.mark.parametrize("kind", VALUES)
def test_sorting_and_binning_agree_with_numpy(kind):
    random = np.random.default_rng(1)
    values = VALUES[kind](random)
    np.testing.assert_array_equal(values[sort_order(values)], np.sort(values))
    for count in (0, 1, 7, 254, 255, 3000):
        edges = np.unique(random.choice(values, count))
        np.testing.assert_array_equal(bin_of(values, edges), np.searchsorted(edges, values, "right"))


def test_a_thinned_curve_has_room_for_every_optimum():
    assert room_for_optima(1000) == len(OPTIMA)


def test_a_million_tenths_add_up():
    codes = (np.arange(2_000_000) % 2).astype(np.uint8)
    assert sums_by_code(codes, np.full(len(codes), 0.1), 2) == pytest.approx([1e5, 1e5], rel=1e-13)


def selection(scores, rows):
    counts = Counts(scores, scores + 1, scores + 2, scores + 3)
    return SimpleNamespace(scores=scores, segments=rows, counts=counts)


@pytest.mark.parametrize(
    "state_of",
    [
        lambda values, scores, rows: Total(rows.sum(values)),
        lambda values, scores, rows: Maximum(rows.reduce(np.maximum, values, -np.inf)),
        lambda values, scores, rows: Moments.of(values, scores, rows),
        lambda values, scores, rows: Best.of(values, np.abs(values), selection(scores, rows)),
    ],
)
def test_merged_states_equal_that_of_the_whole(state_of):
    values, scores = np.random.default_rng(1).integers(-5, 5, 60) / 10, np.linspace(1, 0.1, 60)

    def state(rows):
        return state_of(values[rows], scores[rows], Segments(np.array([len(values[rows])])))

    for cut in range(1, 60):
        merged = state(slice(cut)).merge(state(slice(cut, None)))
        for name, whole in state(slice(None)).columns.items():
            assert merged.columns[name] == pytest.approx(whole, abs=1e-12)


def test_messages_that_are_numbered_alike_stay_apart():
    assert [message.body for message in assemble((0, 1, 7, 0, pickle.dumps(own)) for own in "ab")] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("held_bytes", [1, 20_000, 10**9])
@pytest.mark.parametrize("wanted", [10, 3])
def test_a_task_writes_nothing_while_its_input_is_unread(held_bytes, wanted):
    batches = [pa.record_batch({"x": np.full(1000, at)}) for at in range(10)]
    unread = iter(batches)
    written = read_before_writing(lambda own: (next(own) for _ in range(wanted)), unread, held_bytes)
    first = next(written)
    assert list(unread) == []
    assert [first, *written] == batches[:wanted]
