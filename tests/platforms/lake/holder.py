"""A process that holds the name `churn` in an output until it is killed."""

import signal
import sys

from pyspark.sql import SparkSession

from spark_eval.lake.locations import Output
from spark_eval.lake.store import Store, lease

LEASE_SECONDS = 8
HOLDING = "The name is held"

if __name__ == "__main__":
    lease.LEASE_SECONDS = LEASE_SECONDS
    with Store(SparkSession.builder.getOrCreate(), Output(path=sys.argv[1])).writing("churn"):
        print(HOLDING, flush=True)
        signal.pause()
