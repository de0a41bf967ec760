"""The token ids of a bundle's prompts, with the rule that keeps a word out of position 0."""

import logging
from collections.abc import Sequence

from wazn.builder.capture.survey import survey
from wazn.builder.data.prompts import Prompt
from wazn.builder.llama.model import Model
from wazn.packages.bundle import Tokens
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)


def tokenise(
    model: Model, prompts: Sequence[Prompt], items: Table, bos: bool | None
) -> tuple[list[Tokens], bool]:
    """Each item's tokens, and whether a BOS was added that the tokenizer doesn't ask for.

    A decoder's first position is its attention sink, whose state is huge and much the same for
    any token. So unless `bos` decides, all prompts get a BOS if a captured word would stand there.
    """
    located: dict[Prompt, Tokens] = {}
    for row, prompt in enumerate(prompts):
        if prompt not in located:
            try:
                located[prompt] = _locate(model, prompt)
            except InputError as error:
                raise InputError(f"{items.place(row)}: {error}.") from error
    if bos is None:
        bos = survey(model).causal and any(tokens.span[0] == 0 for tokens in located.values())
    if added := bos and not model.tokenizer.opening:
        located |= _with_bos(model, {p: tokens for p, tokens in located.items() if not p.chat})
    for row, prompt in enumerate(prompts):
        if (length := len(located[prompt].ids)) > model.max_tokens:
            raise InputError(
                f"{items.place(row)}: the prompt is too long: it has {length:,} tokens, and the "
                f"limit for this model is {model.max_tokens:,}."
            )
    return [located[prompt] for prompt in prompts], added


def _locate(model: Model, prompt: Prompt) -> Tokens:
    # Tokenising takes long on a text that is far beyond any model's reach.
    if len(prompt.text) > 100 * model.max_tokens:
        raise InputError(f"the prompt is too long, at {len(prompt.text):,} characters")
    return model.tokenizer.locate(prompt)


def _with_bos(model: Model, located: dict[Prompt, Tokens]) -> dict[Prompt, Tokens]:
    if (start := model.tokenizer.text_start) is None:
        raise InputError(
            f"{model.path.name} names no token that starts or ends a text, so none can be put "
            "before the prompts. Put some words before the captured word, or turn `bos` off."
        )
    log.info(
        "Every prompt starts with an added %s, which keeps words out of the model's first "
        "position. To match a paper that adds none, turn `bos` off.",
        model.tokenizer.piece(start).decode(errors="replace"),
    )
    return {
        prompt: Tokens((start, *tokens.ids), (tokens.span[0] + 1, tokens.span[1] + 1))
        for prompt, tokens in located.items()
    }
