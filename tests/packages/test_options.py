"""An option's value means what was typed, or is refused."""

import click
import pytest

from wazn.packages.runtime.options import CountOrWord, Numbers


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("39", 39), ("1,999", 1999), ("250,000", 250_000), ("٣٩", 39), ("ALL", "all")],
)
def test_a_count_may_have_commas_between_its_thousands(typed, meant):
    assert CountOrWord().convert(typed, None, None) == meant


@pytest.mark.parametrize("typed", ["3,9", "39,", ",39", "19,39,99", "0,039", "3 9", "1.999", ""])
def test_a_list_is_not_read_as_one_count(audit, planted, tmp_path, typed):
    result = audit("run", planted, "-o", tmp_path / "r", "--controls", typed, status=2)
    assert f"'--controls': {typed!r} is not one whole number" in result.stderr


@pytest.mark.parametrize("typed", ["1,2,100", "1, 2; 100", "١،٢،١٠٠", "01,02,100"])
def test_a_list_may_have_any_usual_separator(typed):
    assert Numbers(int).convert(typed, None, None) == (1, 2, 100)


@pytest.mark.parametrize("typed", ["1,000", "17,2,024"])
def test_a_number_with_thousands_is_not_read_as_a_list(typed):
    with pytest.raises(click.BadParameter, match="one number or a list"):
        Numbers(int).convert(typed, None, None)
