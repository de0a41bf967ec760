"""What a bundle says of the model, its tokenizer and the machine."""

from collections.abc import Sequence
from typing import Any

from wazn.builder.llama.model import Model
from wazn.builder.llama.native import llama
from wazn.builder.llama.tokenizer import Tokenizer
from wazn.builder.models.hub import ModelFiles
from wazn.builder.models.untrained import describe_weights
from wazn.packages.bundle import Tokens
from wazn.packages.runtime.environment import describe_environment


def describe_model(model: Model, files: ModelFiles) -> dict[str, Any]:
    rounded = {"precision": model.quantisation.lower(), "original_sha256": files.original_sha256}
    return {
        "name": files.name,
        "title": model.metadata("general.name"),
        "revision": files.revision,
        "sha256": files.sha256,
        "architecture": model.architecture,
        "quantisation": model.quantisation,
        "licence": model.metadata("general.license") or "not stated",
        "assumed": model.assumed,
        **describe_weights(model.metadata),
    } | (rounded if files.original_sha256 else {})


def describe_tokens(
    tokenizer: Tokenizer, tokens: Sequence[Tokens], bos_added: bool, misspelt: Sequence[str]
) -> dict[str, Any]:
    return {
        "opening_tokens": (tokenizer.text_start,) if bos_added else tokenizer.opening,
        "closing_tokens": tokenizer.closing,
        "bos_added": bos_added,
        "nfc": tokenizer.nfc,
        "special_tokens_parsed": False,
        "unknown_words": sum(tokenizer.unknown in item.ids[slice(*item.span)] for item in tokens),
        "misspelt_words": sum(map(bool, misspelt)),
    }


def describe_machine(gpu: str = "") -> dict[str, Any]:
    return {
        **describe_environment("llama-cpp-python", "gguf", "camel-tools"),
        "cpu_features": llama.llama_print_system_info().decode().strip(" |"),
        "device": gpu or "CPU",
    }
