"""Why a reference cannot serve a date and model. Each message says what to do instead."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from spark_eval.errors import listed
from spark_eval.passes import Pass
from spark_eval.predictions.layout import UNSEEN, Cohort

_ELSEWHERE = "Choose another reference"


class Reading(NamedTuple):
    """What became of a reference's dates when they were read, with their labels or without."""

    is_labelled: bool
    refusals: list[str]
    rows_read: int
    passes: Mapping[Cohort, Pass]

    def of_model(self, model: str | None) -> dict[Cohort, Pass]:
        return {cohort: read for cohort, read in self.passes.items() if cohort[1] == model}

    def labelled_classes(self, model: str | None) -> int:
        found = set()
        for cohort, read in self.of_model(model).items():
            own, keys = read.classes[cohort], map(read.layout.classes.key, read.census.cohorts[cohort].labels)
            found |= {own.index[key] if own.binary else key for key in keys}
        return len(found)


def of_the_reference(problems: Collection[str]) -> list[str]:
    return [f"In the reference: {problem}" for problem in problems]


def misfits(reading: Reading, read: Pass, cohort: Cohort) -> Iterator[str]:
    """The first is the one to mend."""
    yield from of_the_reference(reading.refusals)
    if not reading.rows_read:
        yield f"The reference has no rows. {_ELSEWHERE}, or check its dates and filters."
    if not reading.passes:
        lacking = "labels" if reading.is_labelled else "usable rows"
        yield f"The reference has no {lacking}. {_ELSEWHERE}, or check `label`, `weight` and its filters."
    if not (sources := reading.of_model(cohort[1])):
        models = sorted({str(model) for _, model in reading.passes})
        yield f"The reference has the models {listed(models)}, but not {listed([cohort[1]])}. {_ELSEWHERE}."
    ours = _scored_classes(read, cohort)
    for source, theirs in sources.items():
        if theirs.layout.models != read.layout.models:
            yield (
                f"The reference has the models {listed(theirs.layout.models)}, and these rows have "
                f"{listed(read.layout.models)}. If the columns are classes, name them in `class_scores`."
            )
        if (classes := _scored_classes(theirs, source)).keys() != ours.keys():
            yield (
                f"The reference has scores for the classes {listed(classes.values(), 20)}, and these rows "
                f"for {listed(ours.values(), 20)}. {_ELSEWHERE}, of the same model."
            )
    if reading.is_labelled and reading.labelled_classes(cohort[1]) < 2:
        yield f"The reference's labels are all of one class. {_ELSEWHERE}, or a longer one."
    if read.layout.options.learned_thresholds and not read.classes[cohort].binary:
        yield "Each of several classes has a best threshold of its own. Give `thresholds` as numbers."


def _scored_classes(read: Pass, cohort: Cohort) -> dict[str | None, str | None]:
    """By key."""
    own = read.classes[cohort]
    names = own.names[: 1 if own.binary else None]
    return {read.layout.classes.key(name): name for name in names if name not in (None, UNSEEN)}
