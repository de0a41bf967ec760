"""transformers' states in float32, read with hooks (its last hidden state is normalised)."""

import numpy as np
import torch
import transformers

# The module that a block hands its state after attention to. Gemma has both of the last two.
_AFTER_ATTENTION = (
    *("intermediate", "ln_2", "mlp_norm", "pre_ff_layernorm"),
    *("pre_feedforward_layernorm", "post_attention_layernorm"),
)


class Oracle:
    def __init__(self, name, tokenizer=None, **options):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer or name)
        # Only eager attention caps Gemma 2's scores.
        self.model = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager", **options
        ).eval()
        self._seen = {}
        blocks = next(m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        blocks[0].register_forward_pre_hook(lambda _, given: self._keep("embed", given))
        for block in blocks:
            block.register_forward_hook(lambda _, __, result: self._keep("mlp", result))
            if name := next((name for name in _AFTER_ATTENTION if hasattr(block, name)), None):
                getattr(block, name).register_forward_pre_hook(
                    lambda _, given: self._keep("attn", given)
                )

    def _keep(self, site, value):
        states = (value[0] if isinstance(value, tuple) else value)[0].numpy().copy()
        self._seen.setdefault(site, []).append(states)

    def run(self, text, start, end, before=()):
        """The ids, the span of the word text[start:end], and position/site → [layer, width].

        `before` are ids to put in front of the tokenizer's.
        """
        encoding = self.tokenizer(text, return_offsets_mapping=True, split_special_tokens=True)
        pieces = zip(encoding["offset_mapping"], encoding.tokens(), strict=True)
        inside = [
            i
            for i, ((a, b), piece) in enumerate(pieces, len(before))
            if a < end and b > start and piece != "\u2581"
        ]
        ids = [*before, *encoding["input_ids"]]
        self._seen.clear()
        with torch.no_grad():
            self.model(torch.tensor([ids]))
        positions = {
            "word-first": inside[:1],
            "word-last": inside[-1:],
            "word-mean": inside,
            "final": [-1],
        }
        states = {
            f"{position}/{site}": np.stack(layers)[:, tokens].mean(axis=1)
            for position, tokens in positions.items()
            for site, layers in self._seen.items()
        }
        return ids, [inside[0], inside[-1] + 1], states
