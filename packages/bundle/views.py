"""Which states: at which of a prompt's tokens, and where in the model."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NoReturn, Self

from wazn.packages.errors import InputError, first_few


class _Choice(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise _UnknownChoice(
            f"The {cls.__name__.lower()} {value!r} is not one of {first_few(cls)}."
        )


class _UnknownChoice(InputError, ValueError):
    """Bad input, which Enum and pydantic also require to be a ValueError."""


class Position(_Choice):
    """The token whose state is taken, or the tokens whose states are averaged."""

    WORD_FIRST = "word-first"
    WORD_LAST = "word-last"
    WORD_MEAN = "word-mean"
    FINAL = "final"


class Site(_Choice):
    """A place on the residual stream, in the order in which a model passes them."""

    EMBED = "embed"
    """The input of the first block."""
    ATTN = "attn"
    """After a block's attention."""
    MLP = "mlp"
    """A block's output."""

    def layers(self, blocks: int) -> int:
        """How many times a model of so many blocks has this site."""
        return 1 if self is Site.EMBED else blocks


BLOCK_SITES = (Site.ATTN, Site.MLP)


class View(str):
    """A position and a site. Like them it is also its stored name, such as `word-last/mlp`."""

    position: Position
    site: Site

    def __new__(cls, position: str, site: str) -> Self:
        view = super().__new__(cls, f"{position}/{site}")
        view.position, view.site = Position(position), Site(site)
        return view

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.position, self.site

    @classmethod
    def parse(cls, name: str) -> Self:
        """From the name that a bundle or a report stores."""
        position, _, site = name.partition("/")
        return cls(position, site)


def preferred_view(views: Sequence[View], position: str | None, site: str | None) -> View | None:
    """Of the views that fit, that of the latest site, and then that of the word's last token."""
    return max(
        (view for view in views if position in (None, view.position) and site in (None, view.site)),
        key=lambda view: (list(Site).index(view.site), view.position is Position.WORD_LAST),
        default=None,
    )
