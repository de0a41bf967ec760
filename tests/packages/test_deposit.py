"""Packing, and a stranger's checks years later."""

import getpass
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic
from tests.reports.test_report import assert_a_flip_is_caught
from wazn.audit.reproduce import reproduce_reports
from wazn.packages import sealing
from wazn.packages.bundle import layout, open_bundle
from wazn.packages.sealing import signatures

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


@pytest.fixture(scope="module")
def deposit(wazn, planted, report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deposit") / "deposit"
    wazn(
        "pack",
        planted,
        report,
        "-o",
        folder,
        "--title",
        "<b>Mine</b>: *all*",
        "--author",
        "Family, Given",
        "--author",
        "A Lab",
    )
    return folder


def keygen(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


def test_a_deposit_is_flat_and_its_metadata_pass_their_own_validators(deposit):
    import mlcroissant
    from cffconvert import Citation

    assert sorted(os.listdir(deposit)) == [
        *("CITATION.cff", "README.md", "SHA256SUMS", "SHA256SUMS.sig", "croissant.json"),
        *("planted-items.json", "planted-items.tsv", "planted.h5", "report.zip", "signer.pub"),
    ]
    Citation((deposit / "CITATION.cff").read_text("utf-8")).validate()
    records = list(mlcroissant.Dataset(deposit / "croissant.json").records("planted-items"))
    assert [r["planted-items/surface"].decode() for r in records] == [
        row["surface"] for row in synthetic.words()
    ]


def test_the_data_cards_own_code_reads_and_checks_the_deposit(deposit, tmp_path, monkeypatch):
    copy, card = (
        shutil.copytree(deposit, tmp_path / "d"),
        (deposit / "README.md").read_text("utf-8"),
    )
    monkeypatch.chdir(copy)
    exec(re.search(r"```python\n(.*?)```", card, re.S)[1], names := {})
    np.testing.assert_array_equal(names["states"], synthetic.states(synthetic.words())[:, 0])
    assert card.startswith(r"# \<b\>Mine\</b\>: \*all\*")

    def check():
        return subprocess.run(
            ["sh", "-ec", re.search(r"```sh\n(.*?)```", card, re.S)[1]], capture_output=True
        ).returncode

    shutil.copy(signatures.personal_key().with_suffix(".pub"), tmp_path / "author.pub")
    assert check() == 0
    (copy / "planted-items.tsv").write_text("forged")
    assert check() != 0
    sealing.seal(copy, signatures.load_signer(keygen(tmp_path / "forger")))
    assert check() != 0
    assert (
        sealing.verify(copy, tmp_path / "author.pub").status
        == sealing.verify(copy).status
        == "unknown-signer"
    )


def test_restrictive_licences_get_a_plain_warning(wazn, tmp_path):
    rows = synthetic.words(9)
    np.save(tmp_path / "s.npy", synthetic.states(rows))
    data = [
        "--data",
        synthetic.write_jsonl(tmp_path / "d.jsonl", rows),
        "--states",
        tmp_path / "s.npy",
    ]
    wazn(
        "import",
        *data,
        "--licence",
        "CC-BY-NC-SA-3.0",
        "--credit",
        "Its makers",
        "-o",
        tmp_path / "x.h5",
    )
    wazn("pack", tmp_path / "x.h5", "-o", tmp_path / "d")
    card = (tmp_path / "d/README.md").read_text("utf-8")
    assert all(
        words in card for words in ("Non-commercial use only", "Copyleft", "Credit: Its makers")
    )


def all_but_numbers(file):
    """Its name and bytes, unpacked. Floats and compressed bytes can spell any short name."""
    content = file.read_bytes()
    yield file.name.encode()
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        yield archive.comment
        for member in archive.infolist():
            yield member.filename.encode() + member.comment + member.extra
            yield from all_but_numbers(zipfile.Path(archive, member.filename))
    elif content.startswith(b"\x93NUMPY"):
        is_numeric = np.load(io.BytesIO(content)).dtype.kind in "biuf"
        yield content.partition(b"\n")[0] if is_numeric else content
    elif content.startswith(b"%PDF"):
        parts = re.split(rb"(?<=>\nstream\n)(.*?)\nendstream", content, flags=re.S)
        yield from parts[::2]
        yield from map(zlib.decompress, parts[1::2])
    elif file.name.endswith(".h5"):
        blanked = bytearray(content)
        with h5py.File(file) as bundle:
            for dataset in layout.datasets(bundle).values():
                if dataset.dtype.kind in "iuf":
                    start = dataset.id.get_offset()
                    blanked[start : start + dataset.nbytes] = bytes(dataset.nbytes)
        yield blanked
    else:
        yield content


def test_nothing_names_the_machine_its_user_or_its_paths(wazn, audit, tiny, tmp_path):
    data = synthetic.write_jsonl(tmp_path / "w.jsonl", synthetic.words(60))
    wazn(
        "build",
        "pos",
        "--model",
        tiny("qwen2")[1],
        "--data",
        data,
        "--no-fill",
        "-o",
        tmp_path / "x.h5",
    )
    audit(
        "run",
        tmp_path / "x.h5",
        "-o",
        tmp_path / "r",
        *("--k", 1, "--c", 1, "--draws", 99),
        "--key",
        keygen(tmp_path / "key"),
    )
    wazn("pack", tmp_path / "x.h5", tmp_path / "r", "-o", tmp_path / "d", "--key", tmp_path / "key")
    contents = [part for file in (tmp_path / "d").iterdir() for part in all_but_numbers(file)]
    for known in (b"wazn-bundle", b"ssh-ed25519", b"/FontName", "NOUN".encode("utf-32-le")):
        assert any(known in content for content in contents)
    secrets = [
        tmp_path.parent,
        f"{Path.home()}/",
        sys.prefix,
        f"{getpass.getuser()}@",
        f"@{socket.gethostname()}",
    ]
    spellings = [str(s).encode(code) for s in secrets for code in ("utf-8", "utf-32-le")]
    assert not [s for s in spellings for content in contents if s in content]


def test_float16_halves_the_states_and_still_reproduces(wazn, audit, planted, report, tmp_path):
    wazn("pack", planted, report, "-o", tmp_path / "d", "--float16")
    with open_bundle(planted) as whole, open_bundle(tmp_path / "d/planted.h5", verify=True) as half:
        assert (half.summary()["dtype"], half.stated("derived_from")) == ("float16", whole.digest)
        np.testing.assert_array_equal(
            half.deduplicated_states(half.view(), 3),
            whole.deduplicated_states(whole.view(), 3).astype("f2"),
        )
    assert "from float16 states" in audit("reproduce", tmp_path / "d").stdout


def test_float16_is_refused_when_a_value_would_overflow(wazn, tmp_path):
    rows = synthetic.words(9)
    values = synthetic.states(rows)
    values[4, 2, 0] = 70_000
    path = synthetic.bundle(tmp_path / "x.h5", rows, values)
    assert (
        "item 5 at layer 2"
        in wazn("pack", path, "-o", tmp_path / "d", "--float16", status=2).stderr
    )
    assert not (tmp_path / "d").exists()


def test_a_report_is_packed_only_intact_and_with_its_bundles(wazn, planted, report, tmp_path):
    other = synthetic.bundle(tmp_path / "o.h5", synthetic.words(9))
    assert (
        "not among those given"
        in wazn("pack", other, report, "-o", tmp_path / "d", status=2).stderr
    )
    (shutil.copytree(report, tmp_path / "r") / "report.html").write_text("")
    assert "altered" in wazn("pack", planted, tmp_path / "r", "-o", tmp_path / "d", status=2).stderr


def test_keys_with_a_passphrase_or_in_an_agent_sign(audit, tmp_path, monkeypatch):
    key = keygen(tmp_path / "key", "open sesame")
    (ask := tmp_path / "ask").write_text("#!/bin/sh\necho open sesame\n")
    ask.chmod(0o700)
    monkeypatch.setenv("SSH_ASKPASS", str(ask))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    audit("claims", "geometry-pilot", "-o", tmp_path / "a", "--key", key)
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    monkeypatch.setenv("SSH_AUTH_SOCK", "agent")
    with subprocess.Popen(["ssh-agent", "-D", "-a", "agent"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", key], check=True, stdin=subprocess.DEVNULL)
            key.unlink()
            audit("claims", "geometry-pilot", "-o", tmp_path / "b", "--key", "key.pub")
        finally:
            agent.terminate()
    assert {sealing.verify(tmp_path / name, "key.pub").status for name in "ab"} == {"trusted"}


@given(st.data())
def test_flipping_any_one_byte_of_a_deposit_is_caught(deposit, data):
    file = data.draw(st.sampled_from(sorted(deposit.iterdir())))
    assert_a_flip_is_caught(deposit, file, data)


def test_a_deposit_reproduces_on_one_processor(deposit):
    command = [
        sys.executable,
        "-c",
        "from wazn.audit.cli import audit; audit()",
        "reproduce",
        deposit,
    ]
    one = (
        (lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}))
        if hasattr(os, "sched_setaffinity")
        else None
    )
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    assert re.search(
        r"Refitted: 0 of [\d,]{5,} pred",
        subprocess.check_output(command, env=env, preexec_fn=one, text=True),
    )


def test_files_of_format_version_1_still_open_whole(wazn, audit, tmp_path):
    bundle, report = FORMAT_1 / "bundle.h5", FORMAT_1 / "report.zip"
    audit("verify", bundle)
    audit("verify", report, "--signers", FORMAT_1 / "signer.pub")
    (result,) = reproduce_reports(report, [bundle])
    assert (result.flipped, result.refitted > 100) == (0, True)
    assert (result.differences, result.status) == ([], "partly reproduced")
    assert json.loads(wazn("info", bundle, "--json").stdout)["states"] == [
        "word-last/attn",
        "word-last/mlp",
    ]
    audit("run", bundle, "-o", tmp_path / "r", "--draws", 99)


def test_a_deposits_table_imports_as_the_same_items(deposit, planted, wazn, tmp_path):
    files = ["--data", deposit / "planted-items.tsv", "--states", planted.with_suffix(".npy")]
    wazn("import", *files, "-o", tmp_path / "x.h5")
    with open_bundle(planted) as first, open_bundle(tmp_path / "x.h5") as second:
        assert first.items.columns.items() <= second.items.columns.items()
