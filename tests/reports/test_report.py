import csv
import json
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic
from wazn.packages import sealing
from wazn.packages.sealing import signatures


@pytest.fixture
def copy(report, tmp_path):
    return shutil.copytree(report, tmp_path / "copy")


@pytest.fixture
def other_key(tmp_path):
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True
    )
    return tmp_path / "key"


def test_report_json_has_the_keys_of_the_format(report):
    document = json.loads((report / "report.json").read_text("utf-8"))
    assert (document["format"], document["format_version"], document["checks"]) == (
        "wazn-report",
        1,
        [],
    )
    assert document["layers"][0].keys() >= {
        "bundle",
        "layer",
        "dev_macro_f1",
        "accuracy",
        "macro_f1",
    }
    assert document["comparisons"][0].keys() >= {
        *("bundle", "k", "layers", "accuracy", "macro_f1", "controls", "delta", "interval"),
        *("p_swap", "p_holm", "p_rank", "detectable", "verdict"),
    }
    assert [one["name"] for one in document["baselines"]] == [
        "majority",
        "surface-text",
        "prompt-text",
    ]


def test_the_page_is_self_contained_and_answers_in_order(report):
    page = (report / "report.html").read_text("utf-8")
    assert [url[:5] for url in re.findall(r'(?:src|href)="([^"]*)"', page)] == ["data:"] * 4
    assert re.findall("<h[12]>(.*)</h", page)[:5] == [
        "Part of speech in planted",
        "Can the label be read from the model?",
        "Does the model add anything to the spelling?",
        "Where is it read best?",
        "Are the chosen layers special?",
    ]
    assert "decodable is not causal" in page
    assert re.search("<details><summary>Every layer", page)
    assert re.search(r'<bdi lang="ar" dir="rtl">\w\.\w\.\w</bdi>', page)


def test_the_same_audit_gives_the_same_files(report, planted, audit, tmp_path):
    audit("run", planted, "-o", tmp_path / "again", "--draws", 999, "--thorough")
    assert (tmp_path / "again/SHA256SUMS").read_text() == (report / "SHA256SUMS").read_text()


def test_labels_stay_text_everywhere(audit, tmp_path):
    names = {"ADJ": "<script>[red]\x1b[2J", "NOUN": "=1+1", "VERB": r"$x^$ \input{a}"}
    rows = synthetic.words(60)
    values, rows = synthetic.states(rows), [row | {"pos": names[row["pos"]]} for row in rows]
    rows[0]["surface"] = "[/red]"
    path = synthetic.bundle(tmp_path / "$x^$[red]<i>.h5", rows, values)
    output = audit("run", path, "-o", tmp_path / "r", "--k", 1, "--draws", 99).stdout
    assert "$x^$[red]<i>" in output
    assert not re.search("<script|<i>", (tmp_path / "r/report.html").read_text("utf-8"))
    assert "$x^$[red]&lt;i&gt;" in (tmp_path / "r/figures/layers-1.svg").read_text("utf-8")
    assert r"\$x\textasciicircum{}\$ \textbackslash{}input\{a\}" in (
        tmp_path / "r/tables/changes.tex"
    ).read_text("utf-8")
    files = list((tmp_path / "r").rglob("*.csv"))
    cells = {
        cell
        for file in files
        for row in csv.reader(file.read_text("utf-8-sig").splitlines())
        for cell in row
    }
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_stranger_needs_only_openssh_and_sha256sum(report, tmp_path):
    (tmp_path / "allowed").write_text(
        "author " + signatures.personal_key().with_suffix(".pub").read_text()
    )
    verify = f"ssh-keygen -Y verify -f {tmp_path}/allowed -I author -n wazn"
    verify += " -s SHA256SUMS.sig < SHA256SUMS"
    checked = subprocess.check_output(
        f"{verify} && sha256sum -c SHA256SUMS", shell=True, cwd=report, text=True
    )
    assert checked.count(": OK") == sum(path.is_file() for path in report.rglob("*")) - 2


def test_the_first_report_creates_a_private_key_and_says_so(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    first = audit("claims", "geometry-pilot", "-o", tmp_path / "a").stderr
    assert sealing.verify(tmp_path / "a").fingerprint in first
    assert signatures.personal_key().stat().st_mode & 0o777 == 0o600
    assert "Created" not in audit("claims", "geometry-pilot", "-o", tmp_path / "b").stderr


def test_trust_comes_from_the_signers_file_or_the_own_key(
    audit, report, tmp_path, other_key, monkeypatch
):
    assert "signed by you" in audit("verify", report).stdout
    audit("verify", report, "--signers", other_key.with_suffix(".pub"), status=3)
    public = signatures.personal_key().with_suffix(".pub")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "stranger"))
    assert "signer is unknown" in audit("verify", report, status=3).stdout
    audit("verify", report, "--signers", public)
    (tmp_path / "allowed").write_text(f"# authors\n\na@example.org {public.read_text()}")
    assert "a@example.org" in audit("verify", report, "--signers", tmp_path / "allowed").stdout
    (tmp_path / "allowed").write_text(f'a@example.org namespaces="git" {public.read_text()}')
    audit("verify", report, "--signers", tmp_path / "allowed", status=3)


def test_a_forgery_signed_with_another_key_is_never_trusted(audit, copy, other_key):
    (copy / "report.json").write_text("{}")
    sealing.seal(copy, signatures.load_signer(other_key))
    audit("verify", copy, status=3)


def test_changed_missing_and_added_files_are_listed(audit, copy, report):
    (copy / "report.json").write_text("{}")
    (copy / "figures/forest.svg").unlink()
    (copy / "tables/extra.csv").touch()
    (copy / "report.html").unlink()
    os.symlink(report / "report.html", copy / "report.html")
    lines = audit("verify", copy, status=1).stdout.split("\n  ")[1:]
    assert [line.strip() for line in lines] == [
        *("changed: 'report.html'", "changed: 'report.json'"),
        *("missing: 'figures/forest.svg'", "added: 'tables/extra.csv'"),
    ]


def test_a_report_stripped_of_its_signature_is_altered(audit, copy):
    (copy / "SHA256SUMS.sig").unlink()
    assert "not signed" in audit("verify", copy, status=1).stdout


@pytest.fixture(scope="module")
def scratch_report(report, tmp_path_factory):
    return shutil.copytree(report, tmp_path_factory.mktemp("flips") / "copy")


@given(st.data())
def test_changing_any_one_byte_is_caught(scratch_report, data):
    seal = [scratch_report / name for name in (sealing.SUMS, sealing.SIGNATURE)]
    files = sorted(path for path in scratch_report.rglob("*") if path.is_file())
    file = data.draw(st.sampled_from(seal) | st.sampled_from(files))
    assert_a_flip_is_caught(scratch_report, file, data)


def assert_a_flip_is_caught(folder, file, data):
    original = file.read_bytes()
    changed = bytearray(original)
    changed[data.draw(st.integers(-len(original), len(original) - 1))] ^= data.draw(
        st.integers(1, 255)
    )
    file.write_bytes(changed)
    try:
        assert sealing.verify(folder).status == "altered"
    finally:
        file.write_bytes(original)
