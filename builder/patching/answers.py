"""Where two answers part: the tokens that a decoder's logit difference compares."""

import re
import unicodedata
from functools import lru_cache

from wazn.builder.capture.decoding import Ids
from wazn.builder.llama.tokenizer import Tokenizer
from wazn.builder.patching.interventions import AnyOf, Choice, shared_start

TATWEEL = "\u0640"

_SUFFIX = re.compile(rf"{TATWEEL}+|-(?=[^\W\d_])")
_CLOSING = re.compile(r"[.,](?!\d)|[;:!?%…،؛؟]|['’](?:s|d|m|re|ve|ll)\b")


def continued(prompt: str, answer: str) -> str:
    """The text of a prompt and its answer, with a space between unless the answer joins on.

    Closing punctuation and vowel marks do. So does a suffix that is cited as grammars cite it,
    after a hyphen or a tatweel, and any answer to a prompt that ends in a tatweel.
    """
    if marked := _SUFFIX.match(answer):
        return prompt.rstrip(TATWEEL) + answer[marked.end() :]
    closes = _CLOSING.match(answer) or unicodedata.category(answer[0]) in ("Mn", "Pe", "Pf")
    if closes or prompt.endswith(TATWEEL):
        return prompt.rstrip(TATWEEL) + answer
    return f"{prompt} {answer}"


def parting(tokenizer: Tokenizer, first: Ids, second: Ids) -> tuple[Ids, tuple[Choice, Choice]]:
    """The tokens with which two different texts begin, and what comes next in each.

    If one text is over by then, any token that ends its last word may come next.
    """
    shared = shared_start(first, second)
    place = len(shared)
    if place == len(first):
        return shared, (_word_end(tokenizer, second[place]), second[place])
    if place == len(second):
        return shared, (first[place], _word_end(tokenizer, first[place]))
    return shared, (first[place], second[place])


@lru_cache(maxsize=16)
def _word_end(tokenizer: Tokenizer, rival: int) -> AnyOf:
    """The longer answer may itself go on with a new word, whose token then can't be both's."""
    return AnyOf(tuple(token for token in _word_ends(tokenizer) if token != rival))


@lru_cache(maxsize=1)
def _word_ends(tokenizer: Tokenizer) -> list[int]:
    """The tokens that end the text, or begin with a space, a line break or punctuation."""
    tokens = []
    for token in range(tokenizer.size):
        start = tokenizer.piece(token).decode(errors="replace")[:1]
        is_boundary = start and (start.isspace() or unicodedata.category(start).startswith("P"))
        if is_boundary or tokenizer.ends_text(token):
            tokens.append(token)
    return tokens
