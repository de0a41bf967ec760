"""Capture as a user of transformers would write it. As a script: MODEL WORDS.jsonl TEMPLATE OUT."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

BATCH = 32

Prompt = tuple[Sequence[int], int]
"""Token ids, and the index of the one to capture."""


class Peer:
    """Hooks copy out both sites of every block at the captured token."""

    def __init__(self, name: str | Path, dtype: torch.dtype) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._model = model = transformers.AutoModel.from_pretrained(name, dtype=dtype).eval()
        for key, module in model.named_modules():
            if key.endswith(("post_attention_layernorm", "ln_2", "intermediate")):
                module.register_forward_pre_hook(lambda _, given: self._keep(given))
                block = model.get_submodule(key.rpartition(".")[0])
                block.register_forward_hook(lambda *seen: self._keep(seen[2]))

    def _keep(self, value: torch.Tensor | tuple[torch.Tensor]) -> None:
        states = value[0] if isinstance(value, tuple) else value
        self._kept.append(states[torch.arange(len(states)), self._places].float())

    def run(self, ordered: Sequence[Prompt]) -> np.ndarray:
        """[site and layer, prompt, width], for prompts that are sorted by length."""
        blocks = []
        for start in range(0, len(ordered), BATCH):
            texts, places = zip(*ordered[start : start + BATCH], strict=True)
            self._kept, self._places = [], torch.tensor(places)
            ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, texts)), True, -1)
            with torch.inference_mode():
                self._model(ids.clamp(min=0), attention_mask=ids >= 0, use_cache=False)
            blocks.append(torch.stack(self._kept).numpy())
        return np.concatenate(blocks, axis=1)


if __name__ == "__main__":
    name, words, template, output = sys.argv[1:]
    texts = [template.format(**json.loads(line)) for line in Path(words).read_bytes().splitlines()]
    encoded = transformers.AutoTokenizer.from_pretrained(name)(texts)["input_ids"]
    prompts = [(ids, len(ids) - 1) for ids in sorted(encoded, key=len)]
    np.save(output, Peer(name, torch.bfloat16).run(prompts))
