"""Which figures have fallen beyond chance, and when and where that began."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from statistics import NormalDist

import numpy as np

from spark_eval.arrays import Columns, take
from spark_eval.report.early_findings import SHIFTED
from spark_eval.report.evidence import FEWEST_OF_A_CLASS, risk_of
from spark_eval.report.facts import SMALL_SLICE_ROWS, Facts
from spark_eval.report.views import WHOLE, Slice
from spark_eval.report.wording import counted, distinctly, is_money, slice_name, title

_WATCHED = ("roc_auc", "recall", "precision", "profit", "accuracy")
# A slice stands out if it fell this many times as far as all rows did, or over this much sooner.
_STANDS_OUT, _HEAD_START = 1.5, timedelta(1)
_CORRELATIONS = 1 - np.geomspace(1, 0.001, 20)  # between one date and the next


@dataclass(frozen=True)
class Fall:
    began: date
    ended: date
    before: float  # the mean of the earlier dates
    now: float
    errors: float  # how many standard errors lie between the two
    depth: float  # money is per row, so that a slice compares with the whole


@dataclass(frozen=True)
class Change:
    sentence: str
    began: date | None = None
    slice: Slice = WHOLE


def fall_of(history: Columns, metric: str, facts: Facts) -> Fall | None:
    """The newest figure against the level before its fall. None if there is too little to test."""
    if f"{metric}_low" not in history:
        return None
    usable = ~np.isnan(history[f"{metric}_low"]) & (history["rows"] >= SMALL_SLICE_ROWS)
    if "prevalence" in history:
        smaller = history["rows"] * np.minimum(history["prevalence"], 1 - history["prevalence"])
        usable &= smaller * facts.independent_share >= FEWEST_OF_A_CLASS
    if metric != "roc_auc" and not facts.reference:
        # Another threshold is a decision, and no fault of the model.
        used = np.nan_to_num(history["threshold"], nan=np.inf)
        usable &= used == used[-1]
    if not usable[-1] or usable.sum() < 2:
        return None
    own = take(
        {name: history[name] for name in ("eval_date", metric, f"{metric}_low", f"{metric}_high")}, usable
    )
    days, values, low, high = own.values()

    # The split that best explains the history as one level followed by a lower one.
    sizes = np.arange(1, len(values))
    sums = np.cumsum(values - values.mean())[:-1]
    split = int(np.argmax(sums / np.sqrt(sizes * (len(values) - sizes)))) + 1
    before, now = values[:split].mean(), values[-1]
    # It began where the figures came nearer to today's than to that level, and stayed there.
    nearer = np.cumsum(((before + now) / 2 - values[split:])[::-1])
    began = len(values) - 1 - int(np.argmax(nearer))

    z = NormalDist().inv_cdf(1 - risk_of(facts.confidence) / 2)
    errors = np.array([(values - low)[:split].mean(), high[-1] - now]) / z
    # On millions of rows an interval is narrower than the ordinary ups and downs: the steps but the fall.
    steps = np.delete(np.diff(values), began - 1)
    wobble = np.sqrt(np.mean(steps**2) / 2) if len(steps) else 0
    error = np.sqrt(np.mean(np.maximum(errors, wobble) ** 2) * _variance(split, len(values)))
    if not error:
        return None
    depth = (before - now) / (history["rows"][-1] if is_money(metric) else 1)
    return Fall(days[began].item(), days[-1].item(), before, now, (before - now) / error, depth)


@cache
def _variance(first: int, count: int) -> float:
    """Of the mean of the first dates less the last one, in units of one date's.

    Dates share customers, so their errors are alike by a correlation that fades with each date between
    them. How fast is not known, so this takes the worst case.
    """
    alike, apart = _CORRELATIONS[:, None], np.arange(first)
    within = (2 * ((first - apart) * alike**apart).sum(axis=1) - first) / first**2
    across = (alike ** (count - 1 - apart)).mean(axis=1)
    return float((1 + within - 2 * across).max())


def falls(histories: Mapping[Slice, Columns], chosen: Slice, slices: int, facts: Facts) -> list[Change]:
    """Of the chosen slice, one of `slices`. If that is the whole table, `histories` has the others too."""
    tested = [
        (metric, found)
        for metric in _WATCHED
        if (found := {own: fall for own, rows in histories.items() if (fall := fall_of(rows, metric, facts))})
    ]
    told = [_told(metric, by_slice, chosen, len(tested), slices, facts) for metric, by_slice in tested]
    return (
        list(filter(None, told))
        or [Change("No figure has fallen by more than chance explains.")][: len(tested)]
    )


def _told(
    metric: str, by_slice: dict[Slice, Fall], chosen: Slice, metrics: int, slices: int, facts: Facts
) -> Change | None:
    def is_real(fall: Fall, tests: int) -> bool:
        """Bonferroni: of many figures and slices, one is bound to look lower."""
        return fall.errors > NormalDist().inv_cdf(1 - risk_of(facts.confidence) / 2 / max(tests, 1))

    def span(fall: Fall) -> str:
        return "from {} to {}".format(*distinctly(metric, (fall.before, fall.now), facts.currency))

    def earliest(found: dict[Slice, Fall]) -> tuple[Slice, Fall, str]:
        own = min(found, key=lambda own: (found[own].began, -found[own].errors))
        return own, found[own], f"where {slice_name(own._asdict())}"

    start, whole = f"{title(metric)} has fallen beyond chance", by_slice.get(chosen)
    parts = {own: fall for own, fall in by_slice.items() if own != chosen}
    if not whole or not is_real(whole, metrics):
        if not (fallen := {own: fall for own, fall in parts.items() if is_real(fall, metrics * slices)}):
            return None
        own, fall, where = earliest(fallen)
        others = f" It has also fallen in {counted(len(fallen) - 1, 'other slice')}." * (len(fallen) > 1)
        sentence = f"{start} {where}, {span(fall)} on {fall.ended}. It began around {fall.began}.{others}"
        return Change(sentence, fall.began, own)

    start = f"{start}, {span(whole)} on {whole.ended}. It began around"
    deeper = {own: fall for own, fall in parts.items() if fall.depth > _STANDS_OUT * whole.depth}
    earlier = {own: fall for own, fall in parts.items() if fall.began < whole.began - _HEAD_START}
    if leads := {own: fall for own, fall in (deeper | earlier).items() if is_real(fall, slices)}:
        own, fall, where = earliest(leads)
        if fall.began <= whole.began:
            return Change(f"{start} {fall.began} {where}, which fell {span(fall)}.", fall.began, own)
    clearest = max(deeper, key=lambda own: deeper[own].errors, default=None)
    if clearest is None or not is_real(deeper[clearest], 1):
        return Change(
            f"{start} {whole.began}{', and no slice stands out' * bool(parts)}.", whole.began, chosen
        )
    own, fall, where = earliest({clearest: deeper[clearest]})
    doubt = "" if own in leads else f", although among {slices:,} slices that could be chance"
    lead = f"It is clearest {where}: {span(fall)}, since around {fall.began}{doubt}."
    return Change(f"{start} {whole.began}. {lead}", fall.began, own)


def shifts(histories: Mapping[Slice, Columns], chosen: Slice) -> Iterator[Change]:
    """Since when the newest scores have been shifted, and in which slice they were first."""
    began = {own: day for own, history in histories.items() if (day := _shifted_since(history))}
    if chosen not in began:
        return
    first = min(began, key=lambda own: (began[own], own != chosen))
    sentence = f"The scores have been shifted from their reference since {began[chosen]}."
    if first != chosen:
        sentence += f" It began on {began[first]} where {slice_name(first._asdict())}."
    yield Change(sentence, began[first], first)


def _shifted_since(history: Columns) -> date | None:
    if not history:
        return None
    # Chance alone gives a PSI of about 9 / n + 9 / m, and seldom three times that.
    with np.errstate(divide="ignore"):
        by_chance = 27 * (1 / history["rows"] + 1 / history["reference_rows"])
    is_shifted = history["psi"] >= np.maximum(SHIFTED, by_chance)
    run = int(np.cumprod(is_shifted[::-1]).sum())
    return history["eval_date"][-run].item() if run else None
