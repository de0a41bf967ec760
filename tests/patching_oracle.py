"""Patches made with transformers' hooks, on whole prompts in float32."""

import unicodedata

import torch
import transformers

from tests.torch_oracle import _AFTER_ATTENTION


class Hooked:
    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        ).eval()
        blocks = next(m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        self.layers = len(blocks)
        for layer, block in enumerate(blocks):
            # The states are changed in place, so that the residual connection carries them too.
            name = next(name for name in _AFTER_ATTENTION if hasattr(block, name))
            getattr(block, name).register_forward_pre_hook(
                lambda _, given, layer=layer: self._visit("attn", layer, given)
            )
            block.register_forward_hook(
                lambda _, __, result, layer=layer: self._visit("mlp", layer, result)
            )

    def _visit(self, site, layer, value):
        self._hook(site, layer, value[0] if isinstance(value, tuple) else value)

    def word_ends(self):
        """The tokens that end the text, or start with a space or with punctuation."""
        ends = []
        for name, token in self.tokenizer.get_vocab().items():
            first = self.tokenizer.decode([token])[:1] or " "
            if name.startswith("<0x"):
                first = bytes.fromhex(name[3:5]).decode(errors="replace")
            is_boundary = first.isspace() or unicodedata.category(first).startswith("P")
            closes = name in (self.tokenizer.eos_token, "<|im_end|>", "<end_of_turn>")
            if is_boundary or closes or name.startswith("▁"):
                ends.append(token)
        return ends

    def run(self, ids, hook=lambda *_: None, copies=1, last=1):
        """Log-probabilities [copy, token, vocabulary] after each of the `last` tokens."""
        self._hook = hook
        with torch.no_grad():
            logits = self.model(torch.tensor([ids] * copies), logits_to_keep=last).logits
        return logits.log_softmax(-1).numpy()

    def patch(self, host, donor, into, taken, site="mlp", last=1):
        """[layer, token, vocabulary], where the host's tokens `into` take the donor's `taken`."""
        seen = {}
        self.run(donor, lambda *place: seen.update({place[:2]: place[2][0].clone()}))

        def write(at, layer, states):
            if at == site:
                states[layer, into] = seen[site, layer][taken]

        return self.run(host, write, self.layers, last)


class HookedEncoder:
    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForMaskedLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        ).eval()
        blocks = next(m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        self.layers = len(blocks)
        for layer, block in enumerate(blocks):
            block.register_forward_hook(
                lambda _, __, result, layer=layer: self._hook(
                    layer, result[0] if isinstance(result, tuple) else result
                )
            )

    @torch.no_grad()
    def states(self, ids):
        """[layer, token, width]."""
        seen = []
        self._hook = lambda _, states: seen.append(states[0].clone())
        self.model.base_model(torch.tensor([ids]))
        return torch.stack(seen)

    @torch.no_grad()
    def going_on(self, states, place):
        """[layer, vocabulary] at `place`, where row l goes on from `states[l]` after layer l."""

        def write(layer, current):
            current[layer] = states[layer]

        self._hook = write
        ids = torch.full(states.shape[:2], self.tokenizer.mask_token_id)
        return self.model(ids).logits[:, place].log_softmax(-1).numpy()
