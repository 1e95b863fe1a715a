"""The file to hand to spark-submit. It takes the arguments of `spark-eval run`."""

import sys

from spark_eval.job.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
