"""Missing values as R, pandas and Excel write them are no classes."""

import io

import pandas as pd
import pytest
from pandas._libs.parsers import STR_NA_VALUES

from wazn.packages.tables.missing import without_missing
from wazn.packages.tables.table import Table, column_name


def test_the_cells_that_are_emptied_are_those_that_pandas_reads_as_missing():
    cells = [*sorted(STR_NA_VALUES - {""}), "na", "none", "nA", "Nom", "0", "-"]
    theirs = pd.read_csv(io.StringIO("\n".join(["case", *cells])), dtype=str)["case"].fillna("")
    assert without_missing(Table({"case": cells}), ["case"], ())["case"] == list(theirs)


def test_a_spelling_that_may_be_a_label_is_named_and_can_be_kept(caplog):
    table = Table({"dialect": ["NA", "EG", "#REF!"], "note": ["NA"] * 3})
    assert without_missing(table, ["dialect"], ()).columns == {
        "dialect": ["", "EG", ""],
        "note": ["NA"] * 3,
    }
    assert "NA or #REF! counts as missing" in caplog.text
    assert "in 2 of the cells of dialect" in caplog.text
    assert "--not-missing NA." in caplog.text
    assert without_missing(table, ["dialect"], ["NA"])["dialect"] == ["NA", "EG", ""]


def test_the_lemma_of_the_word_null_is_not_missing():
    table = Table({"surface": ["Null", "cats"], "lemma": ["null", "null"]})
    assert without_missing(table, table.columns, ())["lemma"] == ["null", ""]


@pytest.mark.parametrize("typed", ["word index", "Word\xa0 Index", "word.index", "wordIndex"])
def test_a_known_name_of_two_words_may_be_joined_in_any_way(typed):
    assert column_name(typed) == "word_index"
    assert column_name("GPT-2 small") == "gpt-2 small"
