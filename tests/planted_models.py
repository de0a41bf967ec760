"""Models whose weights are set so that what they compute, and where, is known.

Every character is one token. The residual stream is a list of named features, and attention heads
move them about. A large constant in every state keeps each norm's scale close to 1.
"""

from collections import defaultdict
from itertools import count

import tokenizers
import torch
import transformers
from tokenizers import decoders, models, pre_tokenizers

from wazn.builder.models import convert_model

LAYERS, WIDTH, HEADS, HEAD = 4, 192, 8, 64
ARABIC = [chr(code) for code in range(0x621, 0x653)]
ONE = "one"
"""The feature that is 1 in every token."""

_CONSTANT = 100.0
_ROPE_BASE = 1e8
_TURNING, _STILL = range(8), range(24, 32)
"""A head's dimensions that its rotation turns quickly, and those that it all but leaves alone."""


def character_tokenizer():
    """Byte-level, with a merge for each Arabic letter and vowel."""
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    merges = [tuple(bytewise.pre_tokenize_str(letter)[0][0]) for letter in ARABIC]
    names = ["<s>", *sorted(bytewise.alphabet()), *map("".join, merges)]
    tokenizer = tokenizers.Tokenizer(models.BPE(dict(zip(names, count())), merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="<s>"
    )


class Circuit:
    """A decoder that does nothing until features are embedded, moved and read out."""

    def __init__(self):
        self._tokenizer = character_tokenizer()
        config = transformers.LlamaConfig(
            vocab_size=len(self._tokenizer),
            hidden_size=WIDTH,
            intermediate_size=32,
            num_hidden_layers=LAYERS,
            num_attention_heads=HEADS,
            head_dim=HEAD,
            max_position_embeddings=256,
            rope_parameters={"rope_type": "default", "rope_theta": _ROPE_BASE},
            bos_token_id=0,
            eos_token_id=0,
        )
        self._model = transformers.LlamaForCausalLM(config).requires_grad_(False)
        for name, parameter in self._model.named_parameters():
            parameter.fill_(_CONSTANT / WIDTH**0.5 if "norm" in name else 0.0)
        self._dimension = defaultdict(count().__next__)
        self._heads = defaultdict(count)
        self._model.model.embed_tokens.weight[:, self._dimension["constant"]] = _CONSTANT
        self._model.model.embed_tokens.weight[:, self._dimension[ONE]] = 1

    def embed(self, character, feature, value=1.0):
        self._model.model.embed_tokens.weight[self._token(character), self._dimension[feature]] = (
            value
        )

    def read_out(self, feature, character, weight):
        """The feature raises this character's logit."""
        self._model.lm_head.weight[self._token(character), self._dimension[feature]] += weight

    def look_back(self, layer, distance, moves):
        """Each token takes the features `moves` (from, to) from the token so far before it."""
        query, key = self._head(layer, moves)
        for pair in _TURNING:
            angle = torch.tensor(-distance * _ROPE_BASE ** (-2 * pair / HEAD))
            query[[pair, pair + HEAD // 2], self._dimension[ONE]] = 16 * torch.stack(
                [angle.cos(), angle.sin()]
            )
            key[pair, self._dimension[ONE]] = 16

    def look_for(self, layer, matches, moves):
        """A token attends by `matches`: (its own feature, the other's feature, a score).

        Without any, it takes the mean of all the tokens so far.
        """
        query, key = self._head(layer, moves)
        for row, (own, other, score) in zip(_STILL, matches, strict=False):
            query[row, self._dimension[own]] = score
            key[row, self._dimension[other]] = HEAD**0.5

    def save(self, folder):
        """The path of its GGUF."""
        self._model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
        return convert_model(folder, folder.with_suffix(".gguf"))

    def _head(self, layer, moves):
        attention = self._model.model.layers[layer].self_attn
        first = HEAD * next(self._heads[layer])
        for row, (source, target) in enumerate(moves, first):
            attention.v_proj.weight[row, self._dimension[source]] = 1
            attention.o_proj.weight[self._dimension[target], row] = 1
        rows = slice(first, first + HEAD)
        return attention.q_proj.weight[rows], attention.k_proj.weight[rows]

    def _token(self, character):
        (token,) = self._tokenizer.encode(character, add_special_tokens=False)
        return token


def copying_model(folder, answers="qz", layers=(2,), strength=4, lean=0):
    """The attention of `layers` brings an X or a Y to the final token, in equal parts.

    There each raises the logit of its character in `answers`, if there is one. Whatever the
    prompt, `lean` raises that of q.
    """
    circuit = Circuit()
    for mark in "XY":
        circuit.embed(mark, mark)
        circuit.embed(mark, "mark")
    for layer in layers:
        circuit.look_for(layer, [(ONE, "mark", 20)], [("X", "saw X"), ("Y", "saw Y")])
    for mark, answer in zip("XY", answers, strict=False):
        circuit.read_out(f"saw {mark}", answer, strength / len(layers))
    circuit.read_out(ONE, "q", lean)
    return circuit.save(folder)
