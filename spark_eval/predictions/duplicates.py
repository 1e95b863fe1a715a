"""Find keys that occur twice for one date and model."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_eval.errors import listed
from spark_eval.predictions.layout import Layout


def duplicate_keys(canonical: DataFrame, layout: Layout) -> dict[date | None, str]:
    """A message for each date that has any."""
    options = layout.options
    if not options.id:
        return {}
    ids = [f"id_{at}" for at in range(len(options.id))]
    day = F.col("date") if options.date else F.lit(layout.stamp).cast("date")
    keyed = canonical.where(~F.col("null_key"))
    unit = [day.alias("day"), *(["model"] if options.model else [])]
    repeated = keyed.groupBy(*unit, *ids).count().where("count > 1")
    key = F.concat_ws(", ", *(F.col(name).cast("string") for name in ids))
    per_date = repeated.groupBy("day").agg(F.count("*"), F.min(key), F.max(key)).collect()
    return {
        found: f"{count:,} keys in {', '.join(map(repr, options.id))} occur more than once, such as "
        f"{listed(dict.fromkeys(examples))}. Keep one prediction per key, or name the column that tells them "
        "apart in `id`, `model` or `date`."
        for found, count, *examples in per_date
        if found or not options.date
    }
