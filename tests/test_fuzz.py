"""Whatever a file holds, our readers give a result or an error meant for users."""

import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.audit.test_claims import PILOT
from tests.builder.test_user_data import TREEBANK
from wazn.audit.claims.check import check_claims
from wazn.builder import recipes
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.transliteration import LETTERS, parse_root
from wazn.packages.errors import InputError
from wazn.packages.sealing import parse_sums
from wazn.packages.spelling.roots import root_keys
from wazn.packages.tables.files import read_table

VALUES = st.sampled_from(
    [
        *(
            "0",
            "1",
            "-1",
            "2",
            "7",
            "0.0",
            "-0.01",
            "100",
            "1e400",
            "1e-400",
            "nan",
            "99999999",
            "9" * 30,
            "true",
        ),
        *(
            '""',
            '"x"',
            '"0/0"',
            '"9/5"',
            '"\\u0000"',
            '"~nobody/x"',
            "[]",
            "[[]]",
            "[0, 0]",
            "{}",
            "[{}]",
            "2027-01-01",
        ),
    ]
)


@st.composite
def with_other_values(draw, text):
    """A TOML file with a few values replaced, and a line perhaps dropped."""
    for _ in range(draw(st.integers(1, 3))):
        value = draw(st.sampled_from(list(re.finditer(r'(?<== )("[^"\n]+"|[-\w.]+|\[.*\])', text))))
        text = text[: value.start()] + draw(VALUES) + text[value.end() :]
    lines = text.splitlines()
    return "\n".join(line for i, line in enumerate(lines) if i != len(text) % (2 * len(lines)))


@st.composite
def mangled(draw, text):
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        text = (
            text[:at]
            + draw(st.text('\t\n\r"-.,;_=|#{}[]09 ك', max_size=2))
            + text[at + draw(st.integers(0, 6)) :]
        )
    return text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=300)
@given(with_other_values(PILOT))
def test_claims(folder, text):
    (folder / "c.toml").write_text(text, "utf-8")
    with contextlib.suppress(InputError):
        assert {check.status for check in check_claims(folder / "c.toml").checks} <= {
            "holds",
            "fails",
            "unchecked",
        }


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(Path(recipes.__file__).parent.glob("*.toml"))).flatmap(
        lambda p: with_other_values(p.read_text("utf-8"))
    )
)
def test_recipes(folder, text):
    (folder / "r.toml").write_text(text, "utf-8")
    with contextlib.suppress(InputError):
        recipe = recipes.load_recipe(folder / "r.toml")
        assert recipe.changed({}) == recipe


@settings(max_examples=500)
@given(st.text(max_size=6) | st.text("كتبأاّ.- #'$khsSHṣ3", max_size=9))
def test_root_spellings(text):
    with contextlib.suppress(LexiconError):
        assert re.fullmatch(f"[{LETTERS}#]{{3}}", parse_root(text))


@settings(max_examples=300)
@given(st.lists(st.text(max_size=5) | st.text("كتبأاّ._^ #'`$khsSHṣ13", max_size=9), max_size=3))
def test_columns_of_roots(cells):
    with contextlib.suppress(InputError):
        assert len(root_keys(cells)) == len(cells)


@settings(max_examples=300)
@given(st.binary(max_size=80) | mangled(f"{'a' * 64}  x/y.txt\n{'b' * 64} *z\n").map(str.encode))
def test_checksum_lists(listing):
    with contextlib.suppress(InputError):
        assert all(
            name and len(sha256) == 64 for name, sha256 in parse_sums(listing, Path("S")).items()
        )


@settings(max_examples=500)
@given(
    st.sampled_from(
        [
            ("t.conllu", TREEBANK),
            ("t.csv", 'a,b\n"x,y",z\n1,2\n'),
            ("t.tsv", "a\tb\n1\t2\n"),
            ("t.json", '[{"a": {"b": 1}}, {"a": "x"}]'),
        ]
    ).flatmap(lambda pair: st.tuples(st.just(pair[0]), mangled(pair[1])))
)
def test_tables(folder, file):
    (folder / file[0]).write_bytes(file[1].encode())
    with contextlib.suppress(InputError):
        table = read_table(folder / file[0])
        assert {len(cells) for cells in table.columns.values()} == {len(table.lines)}
