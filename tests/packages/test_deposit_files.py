"""A deposit's files, after other people's programs have handled them."""

import csv
import json
import shutil
import unicodedata
import zipfile

import openpyxl
import pytest

from tests import synthetic
from wazn.audit.reproduce import reproduce_reports
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages import sealing
from wazn.packages.bundle import open_bundle
from wazn.packages.deposit import pack_deposit
from wazn.packages.errors import InputError
from wazn.packages.report.archives import as_folder
from wazn.packages.report.loading import load_findings
from wazn.packages.tables.files import read_table

NAME = "أَوْزان"
LABELS = ["+", "-u", "-", "+def", "-ٌ"]
FORMULAS = ["=1+1", "-2+3", "@SUM(A1)", "+cmd|'/c calc'!A0", '- قال "نعم"']
APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home, rows = tmp_path_factory.mktemp("files"), synthetic.words(30)
    for index, row in enumerate(rows):
        row |= {"ending": LABELS[index % 5], "note": FORMULAS[index % 5]}
        row |= {"person": ["1", "", "001", "2.50", "3"][index % 5], "mood": "None"}
    bundle = synthetic.bundle(home / f"{NAME}.h5", rows, synthetic.states(rows, (0, 3)))
    run_audit(bundle, home / "تقرير", Settings(k=(1,), draws=99))
    (home / "تقرير/.DS_Store").write_bytes(b"Bud1")
    pack_deposit([bundle, home / "تقرير"], home / "deposit")
    return home


@pytest.fixture
def copy(home, tmp_path):
    return shutil.copytree(home / "deposit", tmp_path / "copy")


@pytest.mark.parametrize("suffix", ["tsv", "xlsx"])
def test_the_items_read_back_as_they_were(home, suffix):
    table = read_table(home / f"deposit/{NAME}-items.{suffix}")
    with open_bundle(home / f"{NAME}.h5") as bundle:
        assert bundle.items.columns.items() <= table.columns.items()
    assert (list(table["ending"][:5]), list(table["note"][:5])) == (LABELS, FORMULAS)


def test_any_program_reads_the_labels_and_no_spreadsheet_gets_a_formula(home):
    with (home / f"deposit/{NAME}-items.tsv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[:5]
    assert [row["ending"] for row in rows] == LABELS
    assert [row["note"] for row in rows] == [f"\xa0{formula}" for formula in FORMULAS]
    sheet = openpyxl.load_workbook(home / f"deposit/{NAME}-items.xlsx").active
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}


def test_arabic_file_names_survive_even_decomposed(copy):
    assert {f"{NAME}.h5", "تقرير.zip"} < {file.name for file in copy.iterdir()}
    decomposed = copy / unicodedata.normalize("NFD", f"{NAME}.h5")
    assert decomposed.name != f"{NAME}.h5"
    shutil.copy(copy / f"{NAME}.h5", decomposed)
    assert sealing.verify(copy).added == [decomposed.name]
    (copy / f"{NAME}.h5").unlink()
    assert sealing.verify(copy).status == "trusted"


def test_croissant_has_every_required_property_and_gives_each_cell_as_it_is(home):
    import mlcroissant

    document = json.loads((home / "deposit/croissant.json").read_text("utf-8"))
    required = "@context @type conformsTo description license name url creator datePublished"
    assert all(document.get(key) for key in [*required.split(), "distribution"])
    records = list(mlcroissant.Dataset(home / "deposit/croissant.json").records(f"{NAME}-items"))
    with open_bundle(home / f"{NAME}.h5") as bundle:
        assert list(bundle.items["person"][:5]) == ["1", "", "001", "2.50", "3"]
        for name, cells in bundle.items.columns.items():
            found = [record[f"{NAME}-items/{name}"] for record in records]
            assert found == [cell.encode() or None for cell in cells]
        assert [record[f"{NAME}-items/row"] for record in records] == bundle.rows.tolist()


def test_one_path_one_author_and_an_address_are_taken(wazn, home, tmp_path):
    url, bundle = "https://example.org/record/1", str(home / f"{NAME}.h5")
    deposit = pack_deposit(bundle, tmp_path / "d", authors="A Lab", url=url)
    document = json.loads((deposit / "croissant.json").read_text("utf-8"))
    assert (document["url"], [c["name"] for c in document["creator"]]) == (url, ["A Lab"])
    refusal = wazn("pack", bundle, "-o", tmp_path / "e", "--url", "/home/me", status=2)
    assert "must start with https" in refusal.stderr


def test_finders_files_alter_nothing_and_are_never_packed(copy):
    (copy / "__MACOSX").mkdir()
    for name in (".DS_Store", "__MACOSX/._README.md", f"._{NAME}.h5", "._تقرير.zip"):
        (copy / name).write_bytes(APPLE_DOUBLE)
    assert sealing.verify(copy).status == "trusted"
    assert load_findings(copy).bundles[0]["name"] == NAME
    with zipfile.ZipFile(copy / "تقرير.zip") as archive:
        assert not [name for name in archive.namelist() if "DS_Store" in name]


@pytest.mark.parametrize("name", ["__MACOSX/README.md", ".DS_Store/README.md", "._README.md"])
def test_nothing_hides_among_finders_files(copy, name):
    (copy / name).parent.mkdir(exist_ok=True)
    (copy / name).write_text("Every verdict is supported.")
    assert sealing.verify(copy).added == [name]


class AsMacosNamesIt(zipfile.ZipInfo):
    def _encodeFilenameFlags(self):
        return unicodedata.normalize("NFD", self.filename).encode(), self.flag_bits


@pytest.mark.parametrize("top", ["", "deposit/"])
def test_a_zipped_deposit_verifies_loads_and_reproduces(home, tmp_path, top):
    with zipfile.ZipFile(path := tmp_path / "Archive.ZIP", "w") as archive:
        for file in (home / "deposit").iterdir():
            archive.writestr(AsMacosNamesIt(top + file.name), file.read_bytes())
            archive.writestr(AsMacosNamesIt(f"__MACOSX/{top}._{file.name}"), APPLE_DOUBLE)
    assert sealing.verify(path).status == "trusted"
    assert load_findings(path).bundles[0]["name"] == NAME
    (result,) = reproduce_reports(path)
    assert (result.succeeded, result.without_bundle) == (True, [])


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_two_files_of_one_name_is_refused(home, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "d.zip", "w") as archive:
        archive.writestr("README.md", "What some programs would unpack.")
        for file in (home / "deposit").iterdir():
            archive.write(file, file.name)
    with pytest.raises(InputError, match=r"'README\.md' twice"):
        sealing.verify(path)


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]
)
def test_damage_to_any_byte_of_a_zip_gives_a_message_or_the_same_file(tmp_path, method):
    text = "".join(f"{number} كتب\n" for number in range(60))
    with zipfile.ZipFile(path := tmp_path / "r.zip", "w", method) as archive:
        archive.writestr("r/words.txt", text)
    whole, refusals = path.read_bytes(), []
    for place, byte in enumerate(whole):
        path.write_bytes(whole[:place] + bytes([byte ^ 0x5A]) + whole[place + 1 :])
        try:
            with as_folder(path) as folder:
                assert {file.read_text("utf-8") for file in folder.iterdir()} <= {text}
        except InputError as error:
            refusals.append(str(error))
    assert all(refusal.startswith(str(path)) for refusal in refusals)
    assert sum("at 'r/words.txt'" in refusal for refusal in refusals) > len(whole) / 3


def test_every_file_counts_towards_zenodos_limit(home, tmp_path, monkeypatch):
    size = sum(file.stat().st_size for file in (home / "deposit").iterdir())
    assert (home / f"{NAME}.h5").stat().st_size < size - 1_000
    monkeypatch.setattr("wazn.packages.deposit.MAX_BYTES", size - 1_000)
    with pytest.raises(InputError, match="Zenodo takes 100 files"):
        pack_deposit([home / f"{NAME}.h5", home / "تقرير"], tmp_path / "d")
    assert list(tmp_path.iterdir()) == []
