"""Find keys that occur twice for one date and model."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.errors import listed
from spark_eval.predictions.layout import Layout


def duplicate_keys(canonical: DataFrame, layout: Layout, hashes: list[int] | None) -> dict[date | None, str]:
    """A message for each date that has any. Given `hashes`, only keys with those are compared."""
    options, hashed = layout.options, F.col("key_hash")
    ids = [F.col(f"id_{at}") for at in range(len(options.id))]
    day = F.col("date") if options.date else F.lit(layout.stamp).cast("date")
    cohort = [day.alias("day"), *([F.col("model")] if options.model else [])]
    keyed = canonical.where(hashed.isNotNull() if hashes is None else hashed.isin(hashes))
    repeated = keyed.groupBy(*cohort, *ids, hashed).count().where("count > 1")
    key = F.concat_ws(", ", *(column.cast("string") for column in ids))
    per_date = repeated.groupBy("day").agg(F.count("*"), F.min(key), F.max(key)).collect()
    return {
        found: f"Keys in {listed(options.id)} occur more than once: {count:,} of them, such as "
        f"{listed(dict.fromkeys(examples))}. Keep one prediction per key, or name the column that tells them "
        "apart in `id`, `model` or `date`."
        for found, count, *examples in per_date
        if found or not options.date
    }
