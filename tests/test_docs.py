"""The tutorials run as they are written, and the manual's links lead somewhere."""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from wazn.reports.report import load_report

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return [body for kind, body in BLOCK.findall(text) if kind == language]


def squeezed(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def tutorial(wazn, audit, tmp_path_factory):
    """The folder in which the tutorial's commands ran, and what they printed."""
    folder, printed = tmp_path_factory.mktemp("tutorial"), []
    shutil.copy(ROOT / "docs/examples/plurals.csv", folder)
    with chdir(folder):
        for line in "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines():
            command, *arguments = shlex.split(line)
            printed.append({"wazn": wazn, "audit": audit}[command](*arguments).stdout)
    return folder, squeezed(" ".join(printed))


@pytest.mark.real
def test_the_tutorial_prints_what_it_shows(tutorial):
    folder, printed = tutorial
    for line in "".join(blocks("tutorial.md", "")).splitlines():
        assert squeezed(line) in printed
    assert "Trusted" in printed
    assert "K = 1: inconclusive. mBERT, number: the test set can't tell whether" in printed
    assert "(the best layer) is better than untrained mBERT" in printed
    low, high = load_report(folder / "report").beyond_text[0].gain.interval
    assert high - low < 0.12


@pytest.mark.real
def test_the_notebook_prints_what_it_shows(tutorial, capsys):
    folder, _ = tutorial
    with chdir(folder):
        exec("\n".join(blocks("notebook.md", "python")), {})
    assert capsys.readouterr().out == "".join(blocks("notebook.md", ""))
    assert (folder / "layers.pdf").read_bytes().startswith(b"%PDF")


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[2:] if f"({page.relative_to(ROOT)})" not in readme] == []
