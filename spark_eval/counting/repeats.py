"""Find key hashes that occur twice. Sorted runs of hashes cost a fraction of a shuffle of the keys."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

import numpy as np

from spark_eval.arrays import Array
from spark_eval.counting.messages import Kind, Message, collect, deliver, only, stage
from spark_eval.counting.sizes import Sizes
from spark_eval.frames import Rows

MOST_HASHES = 1000


def repeated_hashes(surveyed: Rows, rows: int, sizes: Sizes) -> list[int]:
    """At most `MOST_HASHES` of them."""
    parts = max(-(-rows // sizes.range_scores), 1)
    parts = min(parts, 256 + parts // 4)  # every chunk sends each part a message
    bounds = np.array([2**64 * part // parts - 2**63 for part in range(1, parts)], np.int64)

    def cut(messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            hashes = np.sort(message.body)
            # Two of a kind are proof enough, and keep a part small when one key fills the table.
            hashes = np.r_[hashes[:2], hashes[2:][hashes[2:] != hashes[:-2]]]
            for part, run in enumerate(np.split(hashes, hashes.searchsorted(bounds))):
                yield Message(part, Kind.KEYS, run)

    def compare(messages: Iterable[Message]) -> Iterator[Message]:
        for part, runs in groupby(messages, attrgetter("address")):
            hashes = np.sort(np.concatenate([run.body for run in runs]))
            repeated: Array = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
            yield Message(part, Kind.KEYS, repeated[:MOST_HASHES].tolist())

    runs = stage(only(surveyed, Kind.KEYS), cut)
    found = collect(stage(deliver(runs, min(parts, 2 + parts // 16 * 2)), compare))
    return [value for message in found for value in message.body][:MOST_HASHES]
