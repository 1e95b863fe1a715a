"""Point a link at a Java that Spark can run on, installing OpenJDK if there is none.

    python3 scripts/find_java.py .tools/java 17 21

The link then serves as JAVA_HOME. Of the accepted versions, the first is the one to install.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

# Where package managers put a JDK without putting it on the PATH.
USUAL_HOMES = (
    "usr/lib/jvm/*",
    "Library/Java/JavaVirtualMachines/*/Contents/Home",
    "opt/homebrew/opt/openjdk*",
    "usr/local/opt/openjdk*",
)
SYSTEM_ROOT = Path("/")
SYSTEM_INSTALLS = {
    "apt-get": "apt-get update && apt-get install -y openjdk-{version}-jre-headless",
    "dnf": "dnf install -y java-{version}-openjdk-headless",
    "apk": "apk add openjdk{version}-jre-headless",
    "brew": "brew install openjdk@{version}",
}


def candidates(link: Path) -> Iterator[Path]:
    if chosen := os.environ.get("JAVA_HOME"):
        yield Path(chosen, "bin/java")
    if on_path := shutil.which("java"):
        yield Path(on_path)
    yield from sorted(link.parent.glob("openjdk-*/bin/java"))
    for homes in USUAL_HOMES:
        yield from sorted(SYSTEM_ROOT.glob(f"{homes}/bin/java"))


def suitable_home(link: Path, versions: Sequence[str]) -> Path | None:
    for java in candidates(link):
        try:
            answer = subprocess.run(
                [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True
            )
        except OSError:
            continue
        properties = dict(re.findall(r"^\s*(java\.\S+) = (.*)$", answer.stderr, re.MULTILINE))
        if properties.get("java.specification.version") in versions:
            return Path(properties["java.home"])
    return None


def system_install(version: str) -> tuple[str, bool] | None:
    """The system's own install command, and whether this user may run it."""
    for manager, command in SYSTEM_INSTALLS.items():
        if shutil.which(manager):
            return command.format(version=version), manager == "brew" or os.geteuid() == 0
    return None


def installs(link: Path, version: str) -> Iterator[list[str]]:
    """conda-forge comes first, as it changes nothing outside the checkout."""
    prefix = str(link.parent / f"openjdk-{version}")
    for conda in filter(shutil.which, ("micromamba", "mamba", "conda")):
        channel = ["--override-channels", "--channel", "conda-forge"]
        yield [conda, "create", "--yes", "--quiet", "--prefix", prefix, *channel, f"openjdk={version}"]
    command, allowed = system_install(version) or ("", False)
    if allowed:
        yield ["/bin/sh", "-c", command]


def advice(version: str) -> str:
    by_hand = f"export JAVA_HOME=/path/to/openjdk-{version}"
    command, allowed = system_install(version) or (by_hand, True)
    return command if allowed else f"sudo sh -c '{command}'"


def link_java(link: Path, versions: Sequence[str]) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    wanted = " or ".join(versions)
    home = suitable_home(link, versions)
    attempts = installs(link, versions[0])
    while home is None:
        command = next(attempts, None)
        if command is None:
            sys.exit(f"Spark needs Java {wanted}. Run this, then try again:\n{advice(versions[0])}")
        print(f"No Java {wanted} found. Running: {' '.join(command)}", flush=True)
        subprocess.run(command)
        home = suitable_home(link, versions)
    if link.resolve() != home.resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(home)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("link", type=Path)
    parser.add_argument("versions", nargs="+")
    arguments = parser.parse_args()
    link_java(arguments.link.absolute(), arguments.versions)
