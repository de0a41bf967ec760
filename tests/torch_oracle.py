"""transformers' states in float32, read with hooks (its last hidden state is normalised)."""

import numpy as np
import torch
import transformers


class Oracle:
    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
        self._seen = {"attn": [], "mlp": []}
        for block, after_attention in self._blocks():
            after_attention.register_forward_pre_hook(lambda _, given: self._keep("attn", given))
            block.register_forward_hook(lambda _, __, result: self._keep("mlp", result))

    def _blocks(self):
        if hasattr(self.model, "encoder"):
            return [(block, block.intermediate) for block in self.model.encoder.layer]
        if hasattr(self.model, "h"):
            return [(block, block.ln_2) for block in self.model.h]
        return [(block, block.post_attention_layernorm) for block in self.model.layers]

    def _keep(self, site, value):
        self._seen[site].append((value[0] if isinstance(value, tuple) else value)[0].numpy().copy())

    def run(self, text, start, end):
        """The ids, the span of the word text[start:end], and position/site → [layer, width]."""
        encoding = self.tokenizer(text, return_offsets_mapping=True, split_special_tokens=True)
        inside = [i for i, (a, b) in enumerate(encoding["offset_mapping"]) if a < end and b > start]
        for found in self._seen.values():
            found.clear()
        with torch.no_grad():
            self.model(torch.tensor([encoding["input_ids"]]))
        tokens = {"word-last": inside[-1:], "word-mean": inside, "final": [-1]}
        states = {
            f"{position}/{site}": np.stack(layers)[:, own].mean(axis=1)
            for position, own in tokens.items()
            for site, layers in self._seen.items()
        }
        return encoding["input_ids"], [inside[0], inside[-1] + 1], states
