"""Sentence scores as a user of transformers would compute them, in float32.

Inputs are sorted by length and batched, so that little is padding. Each peer takes texts, each
with the span of its only word to score or None, and returns their log-probabilities.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

Asked = Sequence[tuple[str, tuple[int, int] | None]]

BATCH_TOKENS = 512


def _batches(inputs: Sequence[list[int]], pad: int) -> Iterator[tuple[list[int], dict]]:
    order = sorted(range(len(inputs)), key=lambda row: -len(inputs[row]))
    while order:
        size = max(1, BATCH_TOKENS // len(inputs[order[0]]))
        rows, order = order[:size], order[size:]
        ids = pad_sequence([torch.tensor(inputs[row]) for row in rows], True, -1)
        yield rows, {"input_ids": ids.where(ids >= 0, pad), "attention_mask": ids >= 0}


class Masked:
    def __init__(self, name: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForMaskedLM.from_pretrained(name).float().eval()

    @torch.inference_mode()
    def __call__(self, asked: Asked, head_everywhere: bool) -> np.ndarray:
        """With `head_everywhere` it works as minicons does, but normalises only at the masks."""
        owners, inputs, places, tokens = zip(*self._clozes(asked), strict=True)
        head = getattr(self.model, "cls", None) or self.model.lm_head
        terms = np.zeros(len(inputs))
        for rows, batch in _batches(inputs, self.tokenizer.pad_token_id):
            at = range(len(rows)), [places[row] for row in rows]
            if head_everywhere:
                logits = self.model(**batch).logits[at]
            else:
                logits = head(self.model.base_model(**batch).last_hidden_state[at])
            terms[rows] = logits.log_softmax(-1)[at[0], [tokens[row] for row in rows]].numpy()
        return np.bincount(owners, terms)

    def _clozes(self, asked: Asked) -> Iterator[tuple[int, list[int], int, int]]:
        for owner, (text, span) in enumerate(asked):
            encoding = self.tokenizer(text, return_offsets_mapping=True)
            ids, words = encoding["input_ids"], encoding.word_ids()
            if span:
                offsets = encoding["offset_mapping"]
                words = [0 if start < span[1] and end > span[0] else None for start, end in offsets]
            for place, word in enumerate(words):
                if word is not None:
                    hidden = [at >= place and words[at] == word for at in range(len(ids))]
                    masked = np.where(hidden, self.tokenizer.mask_token_id, ids).tolist()
                    yield owner, masked, place, ids[place]


class Causal:
    def __init__(self, name: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name).float().eval()

    @torch.inference_mode()
    def __call__(self, asked: Asked) -> np.ndarray:
        start = self.tokenizer.bos_token_id
        inputs = [[start, *self.tokenizer(text)["input_ids"]] for text, _ in asked]
        scores = np.zeros(len(inputs))
        for rows, batch in _batches(inputs, start):
            logits = self.model(**batch, use_cache=False).logits[:, :-1]
            chosen = logits.gather(2, batch["input_ids"][:, 1:, None])[..., 0]
            terms = (chosen - logits.logsumexp(-1)) * batch["attention_mask"][:, 1:]
            scores[rows] = terms.sum(1).numpy()
        return scores
