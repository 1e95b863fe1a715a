"""Keep the verdicts true as the history under them changes, and remember a failure for the retry."""

from collections.abc import Sequence
from datetime import date

from pyspark.sql import functions as F

from spark_eval.digests import digest
from spark_eval.job.config import Config
from spark_eval.job.stored_runs import StoredRuns, current_meaning
from spark_eval.lake.store import Store
from spark_eval.monitoring.checks import Outcome, run_checks
from spark_eval.monitoring.settings import by_table
from spark_eval.result import Result
from spark_eval.tables import LEDGERS, is_check_of


class Gate:
    """`runs` holds every date as it is about to be stored, those of this run included."""

    def __init__(
        self, config: Config, ledger: str, runs: StoredRuns, new: Sequence[date], as_of: date | None
    ) -> None:
        self._config, self._new, self._as_of = config, new, as_of
        self._checks = [check for check in config.checks if check.source in LEDGERS[ledger]]
        self._has_baselines = any(check.max_drop is not None for check in self._checks)
        meaning = current_meaning(config)
        self._runs = {day: run for day, run in sorted(runs.items()) if run.meaning == meaning}
        self._rules = digest(self._checks)
        self._histories: dict[date, str | None] = {}
        chain = ""
        for day, run in self._runs.items():
            self._histories[day] = digest(chain) if self._has_baselines else None
            chain = digest([chain, day, run.provenance.rows or run.row["run_id"], run.options.get("score")])
        self.outdated = self._outdated(as_of) if as_of else []

    def _outdated(self, as_of: date) -> list[date]:
        """The stored dates whose baselines have moved, and the standing failures whose rules have."""
        standing = standing_failures(self._runs, as_of)
        return [
            day
            for day, run in self._runs.items()
            if day not in self._new
            and day <= as_of
            and (
                (self._histories[day] and run.provenance.history not in (None, self._histories[day]))
                or (day in standing and run.provenance.checks != self._rules)
            )
        ]

    def judge(self, result: Result | None, store: Store | None) -> tuple[StoredRuns, list[Outcome]]:
        """The new and the outdated dates, each with its verdict, and their rows of `checks`."""
        config, dates = self._config, sorted({*self._new, *self.outdated})
        stored = {day: run for day, run in self._runs.items() if day not in self._new}
        earlier = [day for day in stored if self._has_baselines and dates and day < dates[-1]]
        champions = {day: run.options["score"][0] for day, run in stored.items() if run.options.get("score")}
        champions |= dict.fromkeys(self._new, result.models[0]) if result and self._new else {}
        references, outcomes = {day: run.references for day, run in self._runs.items()}, []
        for table, checks in by_table(self._checks).items():
            frames = []
            if store and (needed := [*earlier, *self.outdated]):
                frames.append(store.read(table, config.name).where(F.col("eval_date").isin(needed)))
            if result and self._new:
                frames.append(result.tables[table])
            outcomes += run_checks(checks, config.evaluate, frames, dates, champions, references)
        failed = {outcome["eval_date"] for outcome in outcomes if outcome["status"] == "failed"}
        judged = {}
        for day in dates:
            run = self._runs[day]
            is_news = self._as_of and day in failed and not run.has_failed
            judged[day] = run.judged(has_failed=day in failed).amended(
                checks=self._rules,
                history=self._histories[day],
                as_of=str(self._as_of) if is_news else run.provenance.as_of,
            )
        return judged, outcomes


def standing_failures(runs: StoredRuns, as_of: date) -> list[date]:
    """Of the newest date and the latest catch-up: a retry has nothing due, and must not turn green."""
    past = {day: run for day, run in runs.items() if day <= as_of}
    catch_ups = {run.provenance.as_of or "" for run in past.values()}
    latest = max((day for day in catch_ups if day <= str(as_of)), default="")
    return sorted(
        day
        for day, run in past.items()
        if run.has_failed and (day == max(past) or (latest and run.provenance.as_of == latest))
    )


def stored_failures(store: Store, name: str, ledger: str, dates: Sequence[date]) -> list[Outcome]:
    is_failure = F.col("eval_date").isin(*dates) & (F.col("status") == "failed")
    rows = store.read("checks", name).where(is_failure).where(is_check_of(ledger)).collect()
    return [row.asDict() for row in sorted(rows, key=lambda row: row.eval_date)]
