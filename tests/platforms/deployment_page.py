from tests.submit.machine import ROOT


def example(heading):
    """The first code block under a heading of docs/deployment.md."""
    section = (ROOT / "docs/deployment.md").read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    return section.split("```")[1].partition("\n")[2]
