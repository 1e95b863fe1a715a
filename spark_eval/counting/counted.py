"""Stage 4: merge the parts of each block, and build a table from them. A small result is on the driver."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.counting.caching import uncache
from spark_eval.counting.messages import Kind, Message, collect, only, receive, stage
from spark_eval.counting.plan import Plan
from spark_eval.counting.tasks import in_python
from spark_eval.frames import Rows
from spark_eval.statistics.statistic import AnyStatistic, Block
from spark_eval.tables import Schema, arrow_schema, ddl

Found = TypeVar("Found")
Build = Callable[[Block], Iterable[pa.RecordBatch]]


class Counted:
    """The parts of the statistics: a list on the driver if that is small, else a cached frame."""

    def __init__(self, plan: Plan, held: list[Message] | DataFrame) -> None:
        self._plan, self._held = plan, held
        self.options = plan.index.options

    def table(
        self, schema: Schema, needs: Sequence[AnyStatistic], build: Build, *, whole_tables: bool = False
    ) -> Rows:
        """With `whole_tables`, blocks that hold only slices may be left out."""
        plan, held = self._plan, self._held
        needs = [statistic for statistic in needs if statistic in plan.statistics]
        batches = []
        if needs and not isinstance(held, list):
            parts = only(held, Kind.BLOCK, *map(plan.kind_of, needs))
            if whole_tables:
                parts = parts.where(F.col("address").isin(plan.index.whole_table_blocks))

            def work(arrived: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
                return (rows for block in _blocks(receive(arrived), plan, needs) for rows in build(block))

            return in_python(parts, work, ddl(schema))
        if needs:
            batches = [rows for block in self._local_blocks for rows in build(block)]
        return pa.Table.from_batches(batches, arrow_schema(schema))

    @property
    def is_small(self) -> bool:
        return isinstance(self._held, list)

    def gather(
        self, needs: Sequence[AnyStatistic], read: Callable[[Iterator[Block]], Iterable[Found]]
    ) -> list[Found]:
        """What `read` finds in each task's blocks, on the driver. It must be of built-in types and arrays."""
        plan, held = self._plan, self._held
        needs = [statistic for statistic in needs if statistic in plan.statistics]
        if not needs:
            return []
        if isinstance(held, list):
            return list(read(iter(self._local_blocks)))

        def work(arrived: Iterable[Message]) -> Iterator[Message]:
            return (Message(0, Kind.BLOCK, found) for found in read(_blocks(arrived, plan, needs)))

        parts = only(held, Kind.BLOCK, *map(plan.kind_of, needs))
        return [message.body for message in collect(stage(parts, work))]

    @cached_property
    def _local_blocks(self) -> list[Block]:
        assert isinstance(self._held, list)
        return list(_blocks(self._held, self._plan, self._plan.statistics))

    def release(self) -> None:
        if not isinstance(self._held, list):
            uncache(self._held)


def _blocks(messages: Iterable[Message], plan: Plan, statistics: Sequence[AnyStatistic]) -> Iterator[Block]:
    # Past the last block are the parts that are not bounded, and each is a block of its own.
    for (address, _), arrived in groupby(
        messages, lambda m: (m.address, m.address >= plan.index.blocks and m.serial)
    ):
        block = Block(plan.index, address, statistics)
        for kind, parts in groupby(arrived, attrgetter("kind")):
            if statistic := plan.statistic_of(kind):
                block.add(statistic, (part.body for part in parts))
        yield block
