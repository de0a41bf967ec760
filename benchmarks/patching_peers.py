"""Activation patching as users of transformers and of nnsight would write it.

Each peer gives [direction, span, layer] logit differences for a pair of equally long prompts. It
patches one site of a block, as wazn does, since the other gives the same result.
"""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor

Hook = Callable[[int, Tensor], None]


@dataclass(frozen=True)
class Pair:
    texts: Tensor
    """[(base, source), token]."""
    answers: list[int]
    start: int
    end: int
    """The span of the tokens that differ."""


class Hooks:
    def __init__(self, name: str, dtype: torch.dtype) -> None:
        warnings.simplefilter("ignore", FutureWarning)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
        blocks = next(m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        self.layers, self._prefixes = len(blocks), {}
        for layer, block in enumerate(blocks):
            block.register_forward_hook(lambda *seen, layer=layer: self._hook(layer, seen[2]))

    def _run(self, ids: Tensor, hook: Hook = lambda *_: None, cache: Any = None) -> Any:
        self._hook = hook
        return self.model(ids, past_key_values=cache, use_cache=cache is not None, logits_to_keep=1)

    def _patch(
        self, pair: Pair, clean: list[Tensor], first: int, span: slice, cache: Any = None
    ) -> Tensor:
        """Row l of each direction is patched after layer l. The rows start at token `first`."""

        def write(layer: int, states: Tensor) -> None:
            states[layer :: self.layers, span] = clean[layer].flip(0)[:, first:][:, span]

        ids = pair.texts[:, first:].repeat_interleave(self.layers, 0)
        logits = self._run(ids, write, cache).logits[:, -1, pair.answers].float()
        return logits.diff().reshape(2, self.layers)

    @torch.inference_mode()
    def whole_prompts(self, pair: Pair) -> Tensor:
        clean = []
        self._run(pair.texts, lambda _, states: clean.append(states))
        spans = slice(pair.start, pair.end), slice(-1, None)
        return torch.stack([self._patch(pair, clean, 0, span) for span in spans], 1)

    @torch.inference_mode()
    def cached_prefix(self, pair: Pair) -> Tensor:
        """No token before a patch is computed again, and pairs share their prefix's cache."""
        if (key := tuple(pair.texts[0, : pair.start].tolist())) not in self._prefixes:
            self._prefixes[key] = transformers.DynamicCache()
            self._run(pair.texts[:1, : pair.start], cache=self._prefixes[key])
        both, clean, effects = copy.deepcopy(self._prefixes[key]), [], []
        both.batch_repeat_interleave(2)

        def read(_: int, states: Tensor) -> None:
            clean.append(torch.nn.functional.pad(states, (0, 0, pair.start, 0)))

        self._run(pair.texts[:, pair.start :], read, both)
        length = pair.texts.shape[1]
        for first, count in [(pair.start, pair.end - pair.start), (length - 1, 1)]:
            cache = copy.deepcopy(both)
            cache.crop(first - length)
            cache.batch_repeat_interleave(self.layers)
            effects.append(self._patch(pair, clean, first, slice(count), cache))
        return torch.stack(effects, 1)


class Nnsight:
    """Whole prompts in one batch, which is how its tutorials patch."""

    def __init__(self, name: str) -> None:
        from nnsight import NNsight

        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.model = NNsight(model.eval())
        path = next(n for n, m in model.named_modules() if isinstance(m, torch.nn.ModuleList))
        body, _, blocks = path.partition(".")
        self.blocks = list(getattr(getattr(self.model, body), blocks))

    @torch.no_grad()
    def whole_prompts(self, pair: Pair) -> Tensor:
        layers, clean, effects = len(self.blocks), [], []
        options = {"use_cache": False, "logits_to_keep": 1}
        with self.model.trace(pair.texts, **options):
            for block in self.blocks:
                clean.append(block.output.flip(0))
        for span in slice(pair.start, pair.end), slice(-1, None):
            with self.model.trace(pair.texts.repeat_interleave(layers, 0), **options):
                for layer, block in enumerate(self.blocks):
                    block.output[layer::layers, span] = clean[layer][:, span]
                effects.append(self.model.output.logits[:, -1, pair.answers].diff())
        return torch.stack(effects).reshape(2, 2, layers).transpose(0, 1)


class MaskedHooks:
    """For BERT and its kin, in float32. The head is applied only at the mask."""

    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModelForMaskedLM.from_pretrained(name, dtype=torch.float32).eval()
        self._body = model.base_model
        self._head = model.cls if hasattr(model, "cls") else model.lm_head
        self.layers = len(self._body.encoder.layer)
        for layer, block in enumerate(self._body.encoder.layer):
            block.register_forward_hook(lambda *seen, layer=layer: self._hook(layer, seen[2]))

    @torch.inference_mode()
    def all_patches(self, pair: Pair, mask: int) -> Tensor:
        """One batch has a row for each direction, span and layer."""
        clean, spans = [], (slice(pair.start, pair.end), slice(mask, mask + 1))
        self._hook: Hook = lambda _, states: clean.append(states.flip(0))
        self._head(self._body(pair.texts).last_hidden_state[:, mask])

        def write(layer: int, states: Tensor) -> None:
            rows = states.view(2, 2, self.layers, *states.shape[1:])
            for index, span in enumerate(spans):
                rows[:, index, layer, span] = clean[layer][:, span]

        self._hook = write
        last = self._body(pair.texts.repeat_interleave(2 * self.layers, 0)).last_hidden_state
        return self._head(last[:, mask])[:, pair.answers].diff().reshape(2, 2, self.layers)
