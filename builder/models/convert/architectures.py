"""The architectures that wazn converts. To add one, write its record and list it here."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf

from wazn.builder.models.convert.decoders import GPT2, LLAMA, MISTRAL, QWEN2, QWEN3
from wazn.builder.models.convert.encoders import BERT, MODERNBERT, ROBERTA
from wazn.builder.models.convert.gemma import GEMMA2, GEMMA3
from wazn.builder.models.convert.record import Architecture, Config, UnsupportedError
from wazn.builder.models.files import CONFIG, read_settings
from wazn.packages.errors import InputError

ARCHITECTURES = (BERT, ROBERTA, MODERNBERT, GPT2, LLAMA, MISTRAL, QWEN2, QWEN3, GEMMA2, GEMMA3)
_BY_MODEL_TYPE = {name: record for record in ARCHITECTURES for name in record.model_types}


def read_config(folder: Path, name: str) -> tuple[Architecture, Config]:
    """A model's architecture and its complete settings, if llama.cpp can compute that model.

    This reads config.json alone, so it can refuse a model before its weights are downloaded.
    """
    stated = read_settings(folder / CONFIG)
    if not (architecture := _BY_MODEL_TYPE.get(str(stated.get("model_type")))):
        raise InputError(
            f"Can't convert {name}: its model_type is {stated.get('model_type')!r}, and wazn "
            f"converts {', '.join(_BY_MODEL_TYPE)}. Give a GGUF file of it instead."
        )
    with converting(name):
        # A model that also reads images keeps its text model's settings apart.
        config = {**architecture.defaults, **stated, **(stated.get("text_config") or {})}
        for key, allowed in {"quantization_config": [], **architecture.supported}.items():
            if config.get(key) is not None and config[key] not in allowed:
                raise UnsupportedError(f"{key} is {config[key]!r}")
        architecture.describe(config, gguf.GGUFWriter(None, architecture.gguf_name))
    return architecture, config


@contextmanager
def converting(name: str) -> Iterator[None]:
    """Report what is wrong with the settings that the block reads, under the model's name."""
    try:
        yield
    except UnsupportedError as error:
        raise InputError(f"Can't convert {name}: {error}.") from error
    except (
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        ArithmeticError,
        struct.error,
    ) as error:
        raise InputError(f"Can't convert {name}: its settings lack or garble {error}.") from error
