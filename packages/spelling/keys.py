"""Keys under which two spellings of one root or word are equal.

Keys err towards merging: a false merge only makes a split coarser, a missed one makes it leak.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import product

_ROOTLESS = frozenset({"ntws", "o", "foreign", "digit", "punc", "noan", "oov", "noroot"})
"""What analysers such as CAMeL and PADT's give for a word in which they find no root."""
_FUNCTION_WORDS = frozenset({"ADP", "CCONJ", "DET", "PART", "PRON", "PUNCT", "SCONJ", "SYM"})
"""The tags, in Universal Dependencies, of words that are not built on a root."""
PLACEHOLDERS = _ROOTLESS | {"na", "nan", "nil", "none", "null", "unk", "unknown", "missing"}
ARABIC_FOR_PERSIAN = dict(zip("یےکڪھہەۀۃ", "ييككههههة", strict=True))
"""Letters that a Persian or Urdu keyboard gives in place of Arabic ones."""

SHADDA, SUKUN = "\u0651", "\u0652"

_TATWEEL = "\u0640"
_DAGGER_ALIF = "\u0670"
_MOST_DAGGERS = 3
_ONE_LETTER = str.maketrans({"ٱ": "ا", "ى": "ي", **ARABIC_FOR_PERSIAN})
# CAMeL writes '#' for waw, ya and hamza alike; a root typed from a word may show an alif.
_WEAK = str.maketrans("ءاوي", "####")
_SENSE = re.compile(r"(?<=[\u0621-\u0671])(-[a-z]*)?(_\d+)?$")


@lru_cache(1 << 16)
def word_key(word: str, keep: str = "") -> str:
    """A word without hamza seats, tatweel, invisible signs, case, or diacritics but `keep`."""
    letters = (
        char
        for char in unicodedata.normalize("NFKD", word)
        if char in keep or (unicodedata.category(char) not in ("Mn", "Cf") and char != _TATWEEL)
    )
    return " ".join("".join(letters).translate(_ONE_LETTER).casefold().split())


def lemma_key(lemma: str) -> str:
    """As `word_key`, less a dictionary's sense number (`كَتَب-u_1`). Empty for a placeholder.

    The shadda stays, since it is a consonant: عام (year) and عامّ (general) are different words.
    """
    key = _SENSE.sub("", word_key(lemma, keep=SHADDA))
    return "" if key in PLACEHOLDERS or not any(map(str.isalnum, key)) else key


def is_placeholder(cell: str) -> bool:
    """Whether a cell only says that there is no value, as `NTWS`, `N/A` and `_` do."""
    signs = "".join(char for char in word_key(cell) if char.isalnum() or char in "$*'`<>&}")
    return (not signs and cell.count("#") < 2) or signs.strip("<>") in PLACEHOLDERS


def is_gap(root: str) -> bool:
    """Whether a root is just not given, as with `_` or `N/A`. `NTWS` says that there is none."""
    return is_placeholder(root) and word_key(root) not in _ROOTLESS


def is_unknown_root(root: str, word: str, pos: str) -> bool:
    """Whether a word may well have a root that its cell doesn't give, as with a gap or `OOV`."""
    is_unanalysed = is_gap(root) or word_key(root) in ("oov", "noan")
    has_letters = not word or any(map(str.isalpha, word))
    return is_unanalysed and has_letters and pos.upper() not in _FUNCTION_WORDS


def root_key(root: str) -> str:
    """A root in Arabic letters as dotted radicals, with `#` for each weak one.

    Empty for a placeholder. For roots that may be in Latin letters, see `roots.root_keys`.
    """
    radicals = [char for char in word_key(root) if char.isalpha() or char == "#"]
    if "".join(radicals) in PLACEHOLDERS or len(radicals) < 2:
        return ""
    if len(radicals) == 2:  # a doubled root written once, as مدّ
        radicals.append(radicals[1])
    return ".".join(radicals).translate(_WEAK)


def with_alifs(word: str) -> str:
    """A word with each dagger alif written out: كِتَٰب as كِتَاب, صَلَوٰة as صَلَاة, and عَلَىٰ as عَلَى."""
    word = re.sub(f"(?<=ى){_DAGGER_ALIF}(?![\u0621-\u064a])", "", word)
    return re.sub(f"(ى|و(?={_DAGGER_ALIF}ة))?{_DAGGER_ALIF}", "ا", word)


def usual_spellings(word: str) -> list[str]:
    """How a word may be spelt without dagger alifs, from the fullest spelling to the barest.

    Usage writes some of them out, as in كتاب, and drops others, as in هذا.
    """
    if _DAGGER_ALIF not in word:
        return [word]
    first, *rest = word.split(_DAGGER_ALIF, _MOST_DAGGERS)
    choices = product(*([_DAGGER_ALIF + part, part] for part in rest))
    return list(dict.fromkeys(with_alifs(first + "".join(parts)) for parts in choices))


def is_arabic(word: str) -> bool:
    """Whether a word has a letter of the Arabic script."""
    return bool(re.search("[\u0621-\u064a\u066e-\u06d3]", word_key(word)))


def strip_invisible(text: str) -> str:
    """A text without direction marks, joiners and Unicode's other format characters."""
    return "".join(char for char in text if unicodedata.category(char) != "Cf")


def strip_diacritics(word: str) -> str:
    """A word as it is usually written: no vowel signs or shadda, and a plain alif for waṣla."""
    return re.sub("[\u064b-\u0652\u0670]", "", word).replace("ٱ", "ا")


def vowel_key(word: str) -> str:
    """A vocalised word, less the signs that writers put or leave out at will.

    Those are the sukun, a short vowel before its own long letter, the vowel of an initial alif
    of liaison, and the case or mood ending.
    """
    word = unicodedata.normalize("NFKC", word).replace("ٱ", "ا")
    word = re.sub("[\u0652\u0640\u200b-\u200f]|(?<=^ا)[\u064e-\u0650]", "", word)
    word = re.sub("\u064e(?=\u0651?[اة])|\u0650(?=\u0651?ي)|\u064f(?=\u0651?و)", "", word)
    return re.sub("[\u064b-\u0650](?=\u0651?$)", "", word)
