"""The charts of a figure by date."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from spark_eval.arrays import Array, Columns
from spark_eval.report import wording
from spark_eval.report.early_findings import SHIFTED
from spark_eval.report.history import trend_names
from spark_eval.report.plotting import GREY, PALETTE, Chart, Numbers, Spec, line, money_axis, places_for
from spark_eval.report.views import choice_id

_FEW_DATES, _MANY_DATES = 7, 100
_HEIGHT = 210
_OF_THE_ROWS = ("save_rate", "prevalence")  # and not of a model
_HINDSIGHT = {"color": PALETTE[2], "width": 1.5, "dash": "dot"}


@dataclass(frozen=True)
class Timeline:
    """One model's figures by date. A part that it lacks is empty."""

    model: str
    colour: str
    observed: Columns
    estimated: Columns
    drift: Columns


@dataclass(frozen=True)
class Trends:
    chosen: Timeline
    rivals: Sequence[Timeline]
    class_label: str | None
    hindsight: str  # the optimum to hold the threshold against
    is_learned: bool
    currency: str | None

    def charts(self) -> list[Chart]:
        found = [*map(self._metric, trend_names(self.class_label)), self._threshold(), *self._drift()]
        return [chart for chart in found if chart]

    def _metric(self, metric: str) -> Chart | None:
        own = self.chosen
        expected = own.estimated.get(metric, np.empty(0))
        if metric not in own.observed and np.isnan(expected).all():
            return None
        form = _Form.of(metric, own.observed, own.estimated)
        name, traces = wording.shown(own.model), []
        rivals = () if metric in _OF_THE_ROWS else self.rivals
        for rank, rival in enumerate(rivals, 2):
            thin = {"color": rival.colour, "width": 1}
            traces += form.line(rival.observed, metric, wording.shown(rival.model), thin, rank, rival.model)
        dashed = {"color": own.colour, "width": 1.5, "dash": "dash"}
        traces += form.line(own.estimated, metric, "Estimate", dashed, 20, own.model)
        if metric == "profit" and self.hindsight == "best_profit":
            traces += form.line(own.observed, "hindsight", "Best in hindsight", _HINDSIGHT, 30, own.model)
        name = name if rivals else "Observed"
        observed = form.line(own.observed, metric, name, {"color": own.colour}, int(bool(traces)), own.model)
        if observed and np.isfinite(own.observed[f"{metric}_low"]).any():
            low, high = (Numbers(own.observed[metric + end], form.places) for end in ("_low", "_high"))
            traces = bands(own.observed["eval_date"], low, high, own.colour) + traces
            observed[0] |= _hover_with_interval(form, low, high)
        y = (
            money_axis(self.currency)
            if metric == "profit"
            else {"tickformat": ".3~p" * wording.is_share(metric)}
        )
        return self._chart(metric, self._title(metric), "", traces + observed, y)

    def _title(self, metric: str) -> str:
        used = self.chosen.observed.get("threshold", np.empty(0))
        used = np.unique(used[~np.isnan(used)])
        if metric not in ("profit", "recall", "precision") or not len(used):
            return wording.title(metric)
        if self.is_learned or len(used) > 1:
            return f"{wording.title(metric)} at each date's {'learned ' * self.is_learned}threshold"
        return wording.title_at(metric, used[0])

    def _threshold(self) -> Chart | None:
        own = self.chosen
        if "hindsight_threshold" not in own.observed:
            return None
        names = "threshold", "hindsight_threshold"
        # Flagging nobody has no place on the axis.
        finite = own.observed | {
            name: np.where(np.isinf(own.observed[name]), np.nan, own.observed[name]) for name in names
        }
        form, used = _Form(6, "~f"), "Learned beforehand" if self.is_learned else "In use"
        traces = form.line(finite, names[1], "Best in hindsight", _HINDSIGHT, 2, own.model)
        traces += form.line(finite, names[0], used, {"color": own.colour}, 1, own.model)
        caption = f"{wording.title(self.hindsight)} is found on each date's own rows, once they have labels."
        return self._chart("threshold", "Threshold against hindsight", caption, traces, {})

    def _drift(self) -> Iterator[Chart]:
        own = self.chosen
        if not own.drift:
            return
        traces = _Form(3, ".3f").line(own.drift, "psi", "PSI", {"color": own.colour}, 0, own.model)
        dotted = {"color": GREY, "width": 1.5, "dash": "dot"}
        limit = {
            "type": "line",
            "xref": "paper",
            "x0": 0,
            "x1": 1,
            "y0": SHIFTED,
            "y1": SHIFTED,
            "line": dotted,
        }
        caption = (
            f"How far the scores are from the reference's. From {SHIFTED}, the dotted line, it is a shift."
        )
        yield self._chart("psi", "Score drift (PSI)", caption, traces, {"rangemode": "tozero"}, limit)
        for metric in ("flag_rate", "mean_score"):
            form = _Form.of(metric, own.drift)
            traces = form.line(own.drift, f"reference_{metric}", "Reference", dotted, 2, own.model)
            traces += form.line(own.drift, metric, "The date's own", {"color": own.colour}, 1, own.model)
            y = {"tickformat": ".3~p" * wording.is_share(metric)}
            if traces:
                yield self._chart(metric, wording.title(metric), "", traces, y)
                return

    @cached_property
    def _days(self) -> Array:
        own = self.chosen
        parts = [part["eval_date"] for part in (own.observed, own.estimated, own.drift) if part]
        days: Array = reduce(np.union1d, parts)
        return days

    def _chart(
        self, name: str, title: str, caption: str, traces: list[Spec], y: Spec, *shapes: Spec
    ) -> Chart:
        """All share one range of dates, in which those that have no labels yet are shaded."""
        own, days = self.chosen, self._days
        pad = max((days[-1] - days[0]).astype("m8[h]") // 50, np.timedelta64(12, "h"))
        x: Spec = {"type": "date", "showgrid": False, "hoverformat": "%Y-%m-%d"}
        x["range"] = np.datetime_as_string(np.array([days[0] - pad, days[-1] + pad]), "m").tolist()
        if len(days) < _FEW_DATES:
            # Left to itself, Plotly puts hours between a few days.
            x |= {"tickvals": days.astype(str).tolist(), "tickformat": "%b %-d"}
        if own.observed and (last := own.observed["eval_date"][-1]) < days[-1]:
            shade = {
                "type": "rect",
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "x0": f"{last} 12:00",
                "x1": x["range"][1],
            }
            shapes += (shade | {"fillcolor": GREY, "opacity": 0.12, "line": {"width": 0}, "layer": "below"},)
        layout = {"xaxis": x, "yaxis": y, "shapes": list(shapes), "hoverdistance": 60}
        return Chart(f"trend-{name}", title, caption, traces, layout, _HEIGHT)


@dataclass(frozen=True)
class _Form:
    """How many places a figure needs, and how its hover text is formatted."""

    places: int
    format: str

    @staticmethod
    def of(metric: str, *parts: Columns) -> "_Form":
        """With enough places to keep the ends of the narrowest interval apart."""
        values = np.concatenate([part.get(metric, np.empty(0)) for part in parts])
        largest = np.abs(np.nan_to_num(values)).max(initial=0)
        places = (
            Numbers.of_amounts(values).places if wording.is_money(metric) else max(3, places_for(largest))
        )
        if f"{metric}_low" in parts[0]:
            widths = parts[0][f"{metric}_high"] - parts[0][f"{metric}_low"]
            places = max(places, places_for(widths[widths > 1e-12].min(initial=10), 1))
        return _Form(places, f".{places - 2}%" if wording.is_share(metric) else f",.{places}f")

    @property
    def hover(self) -> str:
        return f"%{{x}}<br>%{{y:{self.format}}}"

    def line(self, part: Columns, column: str, name: str, style: Spec, rank: int, model: str) -> list[Spec]:
        """Its `legendgroup` tells a click which model it has hit."""
        if column not in part:
            return []
        days, values = part["eval_date"], part[column]
        is_long, is_known = len(days) >= _MANY_DATES, np.pad(~np.isnan(values), 1)
        has_lone_point = (is_known[1:-1] & ~is_known[:-2] & ~is_known[2:]).any()
        is_dotted = has_lone_point or ("width" not in style and not is_long)
        more: dict[str, Any] = {"mode": "lines+markers" if is_dotted else "lines", "marker": {"size": 5}}
        more["legendgroup"] = choice_id(model)
        style = {"width": 1.5 if is_long else 2} | style
        return line(Numbers(days), Numbers(values, self.places), name, style, self.hover, rank, **more)


def _hover_with_interval(form: _Form, low: Numbers, high: Numbers) -> Spec:
    spread = f"{form.hover}<br>Interval %{{text:{form.format}}} to %{{customdata:{form.format}}}"
    is_missing = np.isnan(low.values)
    hover = Numbers(np.where(is_missing, form.hover, spread)) if is_missing.any() else spread
    return {"text": low, "customdata": high, "hovertemplate": hover}


def bands(days: Array, low: Numbers, high: Numbers, colour: str) -> list[Spec]:
    """The intervals of a history, shaded, with a gap wherever one is undefined."""
    edges = np.flatnonzero(np.diff(np.pad(~np.isnan(low.values), 1).astype(int))).reshape(-1, 2)
    unseen = {"mode": "lines", "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    red, green, blue = bytes.fromhex(colour[1:])
    shade = {"fill": "tonexty", "fillcolor": f"rgba({red},{green},{blue},0.16)"}
    return [
        {"x": Numbers(days[start:end]), "y": Numbers(side.values[start:end], side.places)} | unseen | fill
        for start, end in edges
        for side, fill in ((low, {}), (high, shade))
        if end - start > 1
    ]
