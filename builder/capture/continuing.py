"""Go on from evaluated prompts, a token at a time, along the expected answer and the greedy one.

The two are one sequence for as long as the model writes what is expected, and then part.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wazn.builder.llama.context import Context
from wazn.builder.llama.trie import Batch

Ids = tuple[int, ...]


@dataclass
class Prediction:
    """The logits at a prompt's final token, the expected answer's score, and the greedy text."""

    logits: NDArray[np.float32]
    log_normaliser: float
    answer_logprob: float = 0.0
    generated: Ids = ()


@dataclass(frozen=True)
class _Tip:
    """The latest node of a sequence that follows one of a prompt's answers, or both."""

    prompt: int
    sequence: int
    node: int
    scoring: bool
    generating: bool


def continue_prompts(
    context: Context,
    paths: Sequence[list[int]],
    expected: Sequence[Ids],
    max_tokens: int,
    one_line: bool,
) -> list[Prediction]:
    """For the batch just evaluated, in a context with twice as many sequences."""
    tokenizer, count = context.model.tokenizer, len(paths)
    finals = [context.logits(path[-1]).copy() for path in paths]
    found = [Prediction(logits, log_sum_exp(logits)) for logits in finals]
    tips = [_Tip(i, i, path[-1], bool(expected[i]), max_tokens > 0) for i, path in enumerate(paths)]

    def score(tip: _Tip, depth: int) -> int | None:
        logits, answer = context.logits(tip.node), expected[tip.prompt]
        found[tip.prompt].answer_logprob += float(logits[answer[depth]]) - log_sum_exp(logits)
        return answer[depth] if depth + 1 < len(answer) else None

    def generate(tip: _Tip) -> int | None:
        if tokenizer.ends_text(token := int(context.logits(tip.node).argmax())):
            return None
        text = found[tip.prompt].generated = (*found[tip.prompt].generated, token)
        ended = len(text) == max_tokens or (one_line and b"\n" in tokenizer.spell(text).lstrip())
        return None if ended else token

    depth = 0
    while tips:
        step, previous, tips = Batch(), tips, []
        for tip in previous:
            given = score(tip, depth) if tip.scoring else None
            chosen = generate(tip) if tip.generating else None
            tokens = [token for token in dict.fromkeys([given, chosen]) if token is not None]
            if len(tokens) == 2:
                context.fork(tip.sequence, count + tip.prompt)
            for token, sequence in zip(tokens, (tip.sequence, count + tip.prompt), strict=False):
                node = step.extend(sequence, token, len(paths[tip.prompt]) + depth)
                tips.append(_Tip(tip.prompt, sequence, node, token == given, token == chosen))
        if tips:
            context.evaluate(step, [tip.node for tip in tips])
        depth += 1
    return found


def log_sum_exp(logits: NDArray[np.float32]) -> float:
    top = logits.max()
    return float(top + np.log(np.exp(logits - top).sum(dtype=np.float64)))
