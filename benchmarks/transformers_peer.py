"""Capture as a competent user of transformers would write it.

Each distinct text is run once for all its words, in float32 as wazn computes, in batches of like
length. A decoder stops at a text's last word, and keeps the cache of the beginning that all texts
share. As a script: MODEL WORDS.jsonl TEMPLATE OUT.
"""

import copy
import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
import transformers

BATCH_TOKENS = 512
"""With padding."""

Word = tuple[tuple[int, ...], int]
"""A text's token ids, and the index of the one to capture."""

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Peer:
    """Hooks copy out both sites of every block at the captured tokens."""

    def __init__(self, name: str | Path, dtype: torch.dtype = torch.float32) -> None:
        self._model = model = transformers.AutoModel.from_pretrained(name, dtype=dtype).eval()
        self._causal = "bert" not in model.config.model_type
        self.computed = 0
        """The tokens of the last run, without its padding."""
        for key, module in model.named_modules():
            if key.endswith(("post_attention_layernorm", "ln_2", "intermediate")):
                module.register_forward_pre_hook(lambda _, given: self._keep(given))
                block = model.get_submodule(key.rpartition(".")[0])
                block.register_forward_hook(lambda *seen: self._keep(seen[2]))

    def _keep(self, value: torch.Tensor | tuple[torch.Tensor]) -> None:
        states = value[0] if isinstance(value, tuple) else value
        self._kept.append(states[self._places].float())

    @torch.inference_mode()
    def run(self, words: Sequence[Word]) -> np.ndarray:
        """[word, site and layer, width]."""
        places = defaultdict(set)
        for ids, place in words:
            places[ids].add(place)
        prefix = common_prefix([ids[:at] for ids, at in words]) if self._causal else ()
        start, cache, found = len(prefix), None, {}
        if prefix:
            self._kept, self._places = [], ([], [])
            cache = self._model(torch.tensor([prefix]), use_cache=True).past_key_values
        needed = {t: t[start : max(places[t]) + 1 if self._causal else None] for t in places}
        self.computed = start + sum(map(len, needed.values()))
        for texts in _batches(needed):
            wanted = [(row, text, at) for row, text in enumerate(texts) for at in places[text]]
            self._kept, self._places = [], ([w[0] for w in wanted], [w[2] - start for w in wanted])
            ids = torch.nn.utils.rnn.pad_sequence(
                [torch.tensor(needed[t]) for t in texts], True, -1
            )
            self._model(
                ids.clamp(min=0),
                attention_mask=None if self._causal else ids >= 0,
                cache=repeated(cache, len(texts)) if prefix else None,
                use_cache=bool(prefix),
            )
            states = torch.stack(self._kept, dim=1).numpy()
            found |= {word[1:]: state for word, state in zip(wanted, states, strict=True)}
        return np.stack([found[word] for word in words])


def common_prefix(texts: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    pairs = zip(min(texts), max(texts), strict=False)
    return tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def repeated(cache: transformers.Cache, rows: int) -> transformers.Cache:
    """One text's cache for each row of a batch."""
    cache = copy.deepcopy(cache)
    cache.batch_repeat_interleave(rows)
    return cache


def _batches(needed: dict[tuple[int, ...], tuple[int, ...]]) -> Iterator[list[tuple[int, ...]]]:
    batch = []
    for text in sorted(needed, key=lambda text: len(needed[text])):
        if batch and (len(batch) + 1) * len(needed[text]) > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(text)
    yield batch


def _read_words(name: str, path: Path, template: str) -> list[Word]:
    """A word is at `start` in its `sentence`, or else ends its text."""
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    texts = [template.format(**row) for row in rows]
    tokenizer, distinct = transformers.AutoTokenizer.from_pretrained(name), list(set(texts))
    encoded = dict(zip(distinct, tokenizer(distinct).encodings, strict=True))
    words = []
    for row, text in zip(rows, texts, strict=True):
        end = int(row["start"]) + len(row["surface"]) if template == "{sentence}" else len(text)
        inside = (i for i, (a, b) in enumerate(encoded[text].offsets) if a < end and a < b)
        words.append((tuple(encoded[text].ids), max(inside)))
    return words


if __name__ == "__main__":
    name, data, template, output = sys.argv[1:]
    np.save(output, Peer(name).run(_read_words(name, Path(data), template)))
