"""Text as LaTeX and as Markdown, in which users' text stays text."""

import re

from wazn.packages.runtime.terminal import printable

ARABIC_LETTER = r"[\u0620-\u06ff\u0750-\u077f\ufb50-\ufdff\ufe70-\ufefc]"

ARABIC_MACRO = (
    r"\providecommand{\waznarabic}[2]{\ifdefined\textarabic\textarabic{#1}\else\texttt{#2}\fi}"
)
"""Arabic script where the document can set it, and a transliteration where it can't."""
ARABIC_NOTE = r"\ifdefined\textarabic\else{} Arabic is in Buckwalter's transliteration.\fi"

_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        **{char: f"{{{char}}}" for char in "[]*"},  # after \\ these would be its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "Δ": r"$\Delta$",
        "α": r"$\alpha$",
        "−": "$-$",
        "–": "--",
        "“": "``",
        "”": "''",
        "×": r"$\times$",
        "°": r"$^\circ$",
        "\n": " ",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_ARABIC = re.compile(rf"({ARABIC_LETTER}+(?:[ .]+{ARABIC_LETTER}+)*)")
_BUCKWALTER = {
    **dict(enumerate("'|>&<}AbptvjHxd*rzs$SDTZEg", 0x621)),
    **dict(enumerate("_fqklmnhwYyFNKaui~o", 0x640)),
    **dict(enumerate("0123456789", 0x660)),
    **dict(enumerate("`{", 0x670)),
    **{ord(letter): sign for letter, sign in zip("پچڤگ", "PJVG", strict=True)},
}
_PUNCTUATION = str.maketrans("،؛؟", ",;?")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$#@]")


def latex(text: str) -> str:
    """Arabic is left as it is, for a Unicode engine."""
    escaped = (
        part.translate(_LATEX) for part in _LIGATURE.sub("\\1\0", printable(text)).split("\0")
    )
    return "{}".join(escaped)


def portable_latex(text: str) -> str:
    """For any engine, given `ARABIC_MACRO`. A line may break inside a path or an identifier."""
    parts = _ARABIC.split(_on_one_line(text).translate(_PUNCTUATION))
    return "".join(_arabic(part) if i % 2 else _breakable(part) for i, part in enumerate(parts))


def markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(_on_one_line(text)))


def buckwalter(arabic: str) -> str:
    """A letter that the scheme lacks becomes its code point."""
    return "".join(
        char if char.isascii() else _BUCKWALTER.get(ord(char), f"(U+{ord(char):04X})")
        for char in arabic
    )


def _arabic(run: str) -> str:
    signs = latex(buckwalter(run)).replace("'", r"\textquotesingle{}")
    return rf"\waznarabic{{{run}}}{{{signs}}}"


def _breakable(text: str) -> str:
    return r"\allowbreak{}".join(map(latex, re.split(r"(?<=[/_@])(?=\w)", text)))


def _on_one_line(text: str) -> str:
    """A prompt's line breaks are part of it, and so are shown."""
    return text.replace("\n", r"\n")
