import re

from tests.submit.machine import ROOT, outside_environment, run


def test_the_page_and_the_makefile_name_the_same_targets():
    page = (ROOT / "docs/development.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"`make ([a-z0-9-]+)", page))
    make = "make --no-print-directory"

    listed = {line.split()[0] for line in run(f"{make} help", ROOT, outside_environment()).splitlines()}

    assert listed - {"help"} <= documented
    run(f"{make} --dry-run {' '.join(documented)}", ROOT, outside_environment())
