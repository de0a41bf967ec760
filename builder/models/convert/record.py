"""What the converter must know of an architecture, and the parts that most of them share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Config = Mapping[str, Any]
"""A model's config.json."""
Values = NDArray[np.floating]

GELU = ("gelu", "gelu_new", "gelu_pytorch_tanh")


class UnsupportedError(Exception):
    """A setting that llama.cpp would compute differently. The message is the cause alone."""


@dataclass(frozen=True)
class Tensor:
    """A tensor as the GGUF will hold it. Its values are read only when they are written."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], Values]

    def mapped(
        self, change: Callable[[Values], Values], shape: tuple[int, ...] | None = None
    ) -> Tensor:
        """The same tensor with changed values, and with `shape` if the change alters that."""
        return Tensor(self.name, shape or self.shape, lambda: change(self.load()))


@dataclass(frozen=True)
class HeadLayout:
    """Where a masked model's checkpoint keeps the head, which llama.cpp's graph lacks.

    Each is the name of a module, whose tensors are its `weight` and perhaps its `bias`.
    """

    dense: str
    norm: str
    decoder: str
    bias: str
    """The module that holds the decoder's bias, if the decoder has none of its own."""
    embeddings: str
    """What stands in for the decoder's weight where the two are tied."""
    epsilon_key: str
    activation_key: str | None
    """The settings that give the norms' epsilon and the activation. None is the exact GELU."""
    final_norm: str | None = None
    """A norm between the last block and the head."""


@dataclass(frozen=True)
class Architecture:
    """How one of transformers' architectures becomes one of llama.cpp's."""

    model_types: tuple[str, ...]
    """Its names in config.json."""
    gguf_name: str
    describe: Callable[[Config, gguf.GGUFWriter], list[Tensor]]
    """Adds the hyperparameters to a writer, and returns any tensors that follow from them."""
    supported: Mapping[str, Sequence[Any]]
    """The values that llama.cpp computes, for settings that it would ignore without a word."""
    defaults: Config = field(default_factory=dict)
    """transformers' values for the settings that a config.json may leave out."""
    adjust: Callable[[Config, Tensor], Tensor] = lambda _, tensor: tensor
    """Gives a tensor, which already has llama.cpp's name, llama.cpp's layout too."""
    prefix: str = ""
    """A pattern for the start of a tensor's key that llama.cpp's table of names lacks."""
    unused: str = "(?!)"
    """A pattern for the keys of tensors that play no part in a text's states."""
    head: HeadLayout | None = None
    """Only a masked model has one."""


def add_sizes(config: Config, writer: gguf.GGUFWriter, context: int | None = None) -> None:
    """The sizes that every architecture has. `context` lowers the limit on a prompt's tokens."""
    trained = config["max_position_embeddings"]
    writer.add_embedding_length(_size(config, "hidden_size"))
    writer.add_block_count(_size(config, "num_hidden_layers"))
    writer.add_head_count(_size(config, "num_attention_heads"))
    writer.add_feed_forward_length(_size(config, "intermediate_size"))
    writer.add_context_length(min(_size(config, "max_position_embeddings"), context or trained))


def add_sliding_window(
    config: Config, writer: gguf.GGUFWriter, width: int, usual: list[bool]
) -> None:
    """The window, and the layers that have it: `usual`, unless the config lists them."""
    listed = config.get("layer_types")
    sliding = [kind == "sliding_attention" for kind in listed] if listed else usual
    if len(sliding) != config["num_hidden_layers"]:
        raise UnsupportedError("its layer_types are not one for each layer")
    writer.add_sliding_window(width)
    writer.add_sliding_window_pattern(sliding)


def head_size(config: Config) -> int:
    """The width of one attention head."""
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def _size(config: Config, key: str) -> int:
    if type(config[key]) is not int or not 0 < config[key] < 2**31:
        raise UnsupportedError(f"{key} is {config[key]!r}")
    return config[key]
