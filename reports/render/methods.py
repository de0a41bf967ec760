"""The methods paragraph as plain text, Markdown and LaTeX, and its references as BibTeX."""

from collections.abc import Callable, Iterator, Sequence
from string.templatelib import Template

from wazn.reports.paper.part import Sentence
from wazn.reports.paper.works import Work
from wazn.reports.render.markup import ARABIC_MACRO, ARABIC_NOTE, latex, markdown, portable_latex


def cited(sentences: Sequence[Sentence]) -> list[Work]:
    pieces = (piece for sentence in sentences for piece in _pieces(sentence))
    works = {piece for piece in pieces if isinstance(piece, Work)}
    return sorted(works, key=lambda work: (work.authors, work.year))


def plain_methods(sentences: Sequence[Sentence], escape: Callable[[str], str] = str) -> str:
    return " ".join(
        _written(sentence, escape, lambda work: f"({work.citation()})") for sentence in sentences
    )


def markdown_methods(sentences: Sequence[Sentence]) -> str:
    """The paragraph, and a list of its references."""
    references = "".join(f"\n- {markdown(work.reference())}" for work in cited(sentences))
    return "\n".join(filter(None, [plain_methods(sentences, markdown), references])) + "\n"


def latex_methods(sentences: Sequence[Sentence]) -> str:
    """A sentence on each line, as LaTeX is usually kept."""
    body = "\n".join(
        _written(sentence, portable_latex, lambda work: rf"\citep{{{work.key}}}")
        for sentence in sentences
    )
    lines = [r"\begin{sloppypar}", body, r"\end{sloppypar}"]
    if r"\waznarabic" in body:
        lines = [ARABIC_MACRO, r"\begin{sloppypar}", body, ARABIC_NOTE, r"\end{sloppypar}"]
    return "\n".join(["% Needs natbib, and methods.bib in the bibliography.", *lines, ""])


def bibliography(sentences: Sequence[Sentence]) -> str:
    return "\n".join(map(_entry, cited(sentences)))


def _entry(work: Work) -> str:
    fields = {
        "author": " and ".join(work.authors),
        "title": f"{{{latex(work.title)}}}",  # the second braces keep its capitals
        "journal" if work.volume else "booktitle": latex(work.venue),
        "volume": work.volume,
        "pages": latex(work.pages),
        "year": work.year,
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{'article' if work.volume else 'inproceedings'}{{{work.key},\n{lines}}}\n"


def _written(sentence: Sentence, escape: Callable[[str], str], cite: Callable[[Work], str]) -> str:
    return "".join(cite(p) if isinstance(p, Work) else escape(p) for p in _pieces(sentence))


def _pieces(sentence: Sentence) -> Iterator[str | Work]:
    for piece in [sentence] if isinstance(sentence, str) else sentence:
        if isinstance(piece, str):
            yield piece
        elif isinstance(piece.value, Work):
            yield piece.value
        elif isinstance(piece.value, Template):
            yield from _pieces(piece.value)
        else:
            yield format(piece.value, piece.format_spec)
