import argparse
import sys
import traceback
from pathlib import Path

from benchmarks.job_suites import Suites
from benchmarks.timing import header

_AGAINST_RIVALS = "scheduled headline sklearn monitoring tuning cold"
_AGAINST_OURSELVES = "small year connect periods decisions keys shapes backfill labels refresh limits scale"
SUITES = f"{_AGAINST_RIVALS} {_AGAINST_OURSELVES} interfaces".split()
# They look for regressions and stalls, and give the manual no figure.
ON_REQUEST = ["release", "soak"]

parser = argparse.ArgumentParser(prog="make bench", description="Time spark_eval against its targets.")
parser.add_argument("--only", nargs="+", choices=SUITES + ON_REQUEST, default=SUITES)
parser.add_argument("--rows", type=int, default=10_000_000, help="rows of the plain input")
parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="where the inputs are kept")
arguments = parser.parse_args()

suites, failed = Suites(arguments.folder.resolve(), arguments.rows), []
header()
for name in arguments.only:
    try:
        getattr(suites, name)()
    except Exception:  # the other figures are still worth having
        traceback.print_exc()
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
