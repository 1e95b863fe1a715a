"""The choice of a Java, among small scripts that answer as a Java or an installer would."""

import pytest

from scripts import find_java


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def java(home, version):
    answer = f"    java.home = {home}\n    java.specification.version = {version}"
    program(home / "bin/java", f"echo '{answer}' >&2")
    return home


@pytest.fixture
def link(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(find_java, "SYSTEM_ROOT", tmp_path)
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    return tmp_path / ".tools/java"


def test_java_home_comes_before_the_path(link, tmp_path, monkeypatch):
    java(tmp_path, "17")
    find_java.link_java(link, ["17", "21"])
    assert link.resolve() == tmp_path

    monkeypatch.setenv("JAVA_HOME", str(java(tmp_path / "my jdk", "21")))
    find_java.link_java(link, ["17", "21"])
    assert link.resolve() == tmp_path / "my jdk"


@pytest.mark.parametrize("version", ["1.8", "11", "25"])
def test_a_java_too_old_or_too_new_is_passed_over(link, tmp_path, monkeypatch, version):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "removed"))
    java(tmp_path, version)
    off_the_path = java(tmp_path / "usr/lib/jvm/openjdk", "17")
    find_java.link_java(link, ["17", "21"])
    assert link.resolve() == off_the_path


def test_a_failed_installer_gives_way_to_the_next(link, tmp_path):
    package = java(tmp_path / "package", "17")
    program(tmp_path / "bin/micromamba", "exit 1")
    program(tmp_path / "bin/conda", f'/bin/ln -s "{package}" "$5"')
    find_java.link_java(link, ["17", "21"])
    assert link.resolve() == package


def test_without_the_right_to_install_it_stops_with_the_line_to_run(link, tmp_path):
    program(tmp_path / "bin/dnf", f"echo > {tmp_path}/called")
    with pytest.raises(SystemExit) as stop:
        find_java.link_java(link, ["17", "21"])
    assert str(stop.value).splitlines()[-1] == "sudo sh -c 'dnf install -y java-17-openjdk-headless'"
    assert not (tmp_path / "called").exists()
    assert not link.exists()
