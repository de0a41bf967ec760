"""Which of a word's analyses is its common reading, and which of its labels can be trusted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from wazn.lexicon.inflections import Entry, is_singular_stem
from wazn.packages.spelling.keys import SHADDA, SUKUN, strip_diacritics

UNSEEN = 1e-6
"""The frequency given to a lemma that a database never met: half that of r13's rarest."""

_UNUSUAL = 0.05
"""How much less likely a reading is for each unusual thing that it asks of the word."""
_SURE = 0.8
"""The share of the readings' weight that a label needs."""

_GENDER = {"m": "masc", "f": "fem"}
_NUMBER = {"s": "sg", "d": "du", "p": "pl"}
_CLITICS = ("prc1", "prc2", "prc3", "enc0")

_A, _I, _U = "\u064e", "\u0650", "\u064f"
# mafāʿil and its kind, afʿāl, fuʿalāʾ and afʿilāʾ are plurals, whatever a database says.
_PLURAL_SHAPE = re.compile(
    rf".{_A}.ا.({_I}ي?[^{SHADDA}ي]|{SHADDA})"
    rf"|أ{_A}.{SUKUN}.ا.|.{_U}.{_A}.اء|أ{_A}.{SUKUN}.{_I}.اء"
)
# faʿlāʾ and fuʿlā, faʿlā or fiʿlā are feminine, as are a few nouns that nothing marks.
_FEMININE_SHAPE = re.compile(rf"[^أإ]{_A}.{SUKUN}.اء|[^مأ]..{SUKUN}.({_A}ى|(?<=ي)ا)")
_FEMININE_BY_USE = frozenset(
    "أرض حرب دار نار شمس ريح بئر كأس فأس عصا نفس روح سوق طريق سماء حال خمر درع دلو قوس نعل "  # noqa: SIM905
    "رحى جحيم يد عين أذن رجل قدم ساق كف كتف ذراع فخذ سن إصبع كبد رحم ضلع يمين "
    "أم بنت أخت عروس عجوز حامل مرضع أرنب عقرب أفعى ضبع فرس عنز أتان".split()
)


def frequency(entry: Entry) -> float:
    """The lemma's share of the words in the corpus behind the database."""
    logarithm = entry.get("pos_lex_freq") or entry.get("pos_lex_logprob")
    return max(10 ** float(logarithm or "-inf"), UNSEEN)


def weight(reading: Entry) -> float:
    """How likely a reading is beside the word's others: its lemma's frequency, discounted."""
    unusual = [
        reading.get("source") == "spvar",
        *(reading.get(clitic, "0") not in ("0", "na") for clitic in _CLITICS),
        reading.get("form_num") == "d",
        reading.get("per") in ("1", "2"),
        reading.get("vox") == "p",
        reading.get("stt") == "c" and reading.get("form_num") in ("d", "p"),
    ]
    return frequency(reading) * _UNUSUAL ** sum(unusual)


def common_readings(readings: Sequence[Entry]) -> list[Entry]:
    """The likeliest analyses. Those with no case ending come first."""
    most = max(map(weight, readings), default=0)
    common = [reading for reading in readings if weight(reading) == most]
    return sorted(common, key=lambda r: (r.get("cas") != "u", r["diac"], r["stem"], r["lex"]))


def sure_label(readings: Iterable[Entry], label: Callable[[Entry], str]) -> str:
    """The label that nearly all of the readings' weight gives, or else an empty one."""
    # Analyses that differ only in their case or mood ending are one reading.
    distinct: dict[tuple[str, str, str], float] = defaultdict(float)
    for reading in readings:
        key = label(reading), reading["lex"], reading["stem"]
        distinct[key] = max(distinct[key], weight(reading))
    totals: dict[str, float] = defaultdict(float)
    for (value, _, _), share in sorted(distinct.items()):
        totals[value] += share
    return next((v for v, total in totals.items() if total >= _SURE * sum(totals.values())), "")


def gender(reading: Entry) -> str:
    """The reading's gender. Empty where "masculine" may be only the database's default."""
    if reading["pos"] == "verb":
        is_doubtful = reading.get("per") == "1"
    else:
        lemma = reading["lex"]
        is_doubtful = reading.get("gen") == "m" and (
            lemma.endswith("ة")
            or strip_diacritics(lemma) in _FEMININE_BY_USE
            or any(map(_FEMININE_SHAPE.fullmatch, (lemma, reading["stem"])))
            or not number(reading)
        )
    return "" if is_doubtful else _GENDER.get(reading.get("gen", ""), "")


def number(reading: Entry) -> str:
    """The reading's number. Empty where "singular" may be only the database's default."""
    is_doubtful = (
        reading["pos"] != "verb"
        and reading.get("num") == "s"
        and (
            not is_singular_stem(reading["stem"], reading["lex"])
            or (_PLURAL_SHAPE.fullmatch(reading["stem"]) and reading.get("form_gen") != "f")
        )
    )
    return "" if is_doubtful else _NUMBER.get(reading.get("num", ""), "")


def has_doubtful_pos(stem: Entry) -> bool:
    """A "noun" that is more often an adjective or an adverb, or the other way round.

    r13 calls a word a noun unless it was told otherwise: أصعب, مؤسف and حزين are among its nouns.
    They show themselves by taking both genders without naming a person.
    """
    category = stem["stemcat"].partition("_")[0]
    if stem["pos"] == "verb":
        return category.startswith("FW")
    if category.startswith("FW") or category == "NF":  # words that never inflect, such as ناهيك
        return True
    takes_both_genders = category in ("Nall", "N-ap", "N/ap", "N0F")
    return stem["pos"] == "noun" and (
        stem.get("rat") == "n"
        or category == "Nel"
        or (takes_both_genders and stem.get("rat") != "r")
    )
