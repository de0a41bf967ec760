"""Read a masked model's head and tokenizer from its checkpoint, since a GGUF can hold neither.

llama.cpp refuses a file with tensors that its graph doesn't use. The GGUF is therefore the same
whether or not a model is to be scored, and one that is already in the cache serves as it is.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from wazn.builder.models.convert import check_before_download
from wazn.builder.models.convert.architectures import converting, read_config
from wazn.builder.models.convert.checkpoint import stored_tensors
from wazn.builder.models.convert.record import Config, HeadLayout, Tensor
from wazn.builder.models.convert.tokenizer import load_tokenizer
from wazn.builder.models.files import TOKENIZER_CONFIG, folder_digest, read_settings
from wazn.builder.models.header import Header, TensorInfo, setting
from wazn.builder.models.hub import ModelFiles, locate_model
from wazn.builder.models.initialisation import Initialisation
from wazn.builder.scoring.head import ACTIVATIONS, LayerNorm, Linear, MaskedHead
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError

_MASK_TOKENS = ("[MASK]", "<mask>")


def find_head(model: str | Path, weights_seed: int | None = None) -> MaskedHead:
    """The head of a masked model on the hub or in a folder. It is that of `untrained_gguf(model,
    weights_seed)` if there is a seed."""
    return find_checkpoint(model).head(weights_seed)


def find_checkpoint(model: str | Path) -> MaskedCheckpoint:
    """Refuse a model that can't fill a mask in. This reads no weights, and so is quick."""
    files = locate_model(str(model), check=check_before_download)
    if files.path.is_file():
        raise _refusal(
            files.name,
            "the GGUF of an encoder lacks the head that predicts tokens. Name the model's "
            "repository or folder in transformers' format",
        )
    architecture, config = read_config(files.path, files.name)
    if not (layout := architecture.head):
        raise _refusal(files.name, f"a {config['model_type']} model has no masked-language head")
    tensors = stored_tensors(files.path, architecture)
    if f"{layout.decoder}.weight" not in tensors and config.get("tie_word_embeddings", True):
        with converting(files.name):
            tensors[f"{layout.decoder}.weight"] = tensors[f"{layout.embeddings}.weight"]
    for module in filter(None, (layout.dense, layout.norm, layout.decoder, layout.final_norm)):
        if f"{module}.weight" not in tensors:
            raise _refusal(
                files.name,
                f"it has no head that predicts tokens ({module}.weight is missing), as is usual "
                "after fine-tuning. Name the pretrained model that it came from",
            )
    return MaskedCheckpoint(files, layout, config, tensors)


@dataclass(frozen=True)
class MaskedCheckpoint:
    """A masked model in transformers' format. Get one from `find_checkpoint`."""

    files: ModelFiles
    layout: HeadLayout
    config: Config
    tensors: dict[str, Tensor]

    @property
    def sha256(self) -> str:
        """Of the checkpoint's files. The GGUF's own digest doesn't cover the head."""
        return folder_digest(self.files.path)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.files.path)

    @property
    def mask(self) -> int:
        """The id of the token that the settings name, or else of the usual one."""
        stated = read_settings(self.files.path / TOKENIZER_CONFIG).get("mask_token")
        if isinstance(stated, dict):
            stated = stated.get("content")
        for name in [stated] if isinstance(stated, str) else _MASK_TOKENS:
            token = self.tokenizer.token_to_id(name)
            if token is not None and token < self.config["vocab_size"]:
                return token
        raise _refusal(self.files.name, "its vocabulary has no mask token")

    def head(self, weights_seed: int | None = None) -> MaskedHead:
        """Load the head, or with a seed draw it as it was before training."""
        layout, width = self.layout, self.config["hidden_size"]
        activation = self.config[layout.activation_key] if layout.activation_key else "gelu"
        if activation not in ACTIVATIONS:
            raise _refusal(self.files.name, f"its head has the activation {activation!r}")
        mask, size = self.mask, self.config["vocab_size"]
        epsilon = float(self.config[layout.epsilon_key])

        def values(key: str, shape: tuple[int, ...], drawn_as: str) -> Floats:
            if key not in self.tensors:  # only a bias can be missing
                return np.zeros(shape, np.float32)
            if self.tensors[key].shape != shape:
                raise _refusal(self.files.name, f"{key} should have the shape {shape}")
            if weights_seed is None:
                return self.tensors[key].load()
            return self._draw(TensorInfo(drawn_as, shape, 0, 0), weights_seed)

        def norm(module: str) -> LayerNorm:
            weight = values(f"{module}.weight", (width,), "head_norm.weight")
            return LayerNorm(weight, values(f"{module}.bias", (width,), "head_norm.bias"), epsilon)

        dense = Linear(
            values(f"{layout.dense}.weight", (width, width), "head.weight"),
            values(f"{layout.dense}.bias", (width,), "head.bias"),
        )
        bias = layout.decoder if f"{layout.decoder}.bias" in self.tensors else layout.bias
        # Under the GGUF's name for the embeddings, a seed draws the same values for both.
        tied = self.config.get("tie_word_embeddings", True)
        matrix = "token_embd.weight" if tied else "output.weight"
        decoder = Linear(
            values(f"{layout.decoder}.weight", (size, width), matrix),
            values(f"{bias}.bias", (size,), "output.bias"),
        )
        final_norm = norm(layout.final_norm) if layout.final_norm else None
        return MaskedHead(mask, final_norm, dense, activation, norm(layout.norm), decoder)

    def _draw(self, tensor: TensorInfo, seed: int) -> Floats:
        architecture = read_config(self.files.path, self.files.name)[0].gguf_name
        header = Header({"general.architecture": setting(architecture)}, [tensor])
        with converting(self.files.name):
            start = Initialisation.of(header, self.config, seed)
        return np.vstack(list(start.rows(tensor))).reshape(tensor.shape)


def _refusal(name: str, cause: str) -> InputError:
    return InputError(f"Can't ask {name} to fill a mask in: {cause}.")
