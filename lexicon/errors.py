"""The lexicon's one error."""


class LexiconError(Exception):
    """A lexicon is missing or unusable, or can't supply what was asked. Meant for users."""
