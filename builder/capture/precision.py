"""`--precision`: a copy of a model whose weights are rounded to a type that may be faster."""

import ctypes
import logging
from dataclasses import replace
from pathlib import Path

from platformdirs import user_cache_path

from wazn.builder.llama import native
from wazn.builder.llama.model import open_model
from wazn.builder.llama.native import llama
from wazn.builder.models.files import ModelFiles
from wazn.builder.models.hub import short_name
from wazn.packages import progress
from wazn.packages.errors import InputError, first_few
from wazn.packages.runtime.environment import usable_processors
from wazn.packages.runtime.publish import cached, check_space, file_name

PRECISIONS = ("f16", "bf16", "q8_0")

log = logging.getLogger(__name__)


def check_precision(precision: str, gpu: bool) -> None:
    """Refuse an unknown precision, and warn of one that gains nothing here."""
    if precision not in PRECISIONS:
        raise InputError(f"The precision {precision!r} is not one of {first_few(PRECISIONS)}.")
    if precision == "bf16" and not gpu and not native.MULTIPLIES_BF16:
        log.warning(
            "llama.cpp has no BF16 arithmetic on this processor, so --precision bf16 is less exact "
            "than the default and no faster."
        )


def at_precision(files: ModelFiles, precision: str) -> ModelFiles:
    """A cached copy of a model that has passed its trial, or itself if it has this precision."""
    with open_model(files.path, vocabulary_only=True) as model:
        stored = model.quantisation
    if stored == precision.upper():
        return files
    if stored not in ("F32", "F16", "BF16"):
        raise InputError(
            f"The weights of {files.name} are of the type {stored}, and only those in F32, F16 or "
            "BF16 can be given another precision. Leave --precision out, or name such a copy "
            "with --model."
        )
    key = f"{precision}-{files.sha256[:16]}-{llama.__version__}"
    path = (
        user_cache_path("wazn") / "models" / file_name(f"{short_name(files.name)}-{key}", ".gguf")
    )
    cached(path, lambda draft: _write(files, draft, precision))
    return replace(files, path=path, original_sha256=files.sha256)


def _write(files: ModelFiles, output: Path, precision: str) -> None:
    check_space(output, sum(part.stat().st_size for part in files.parts))
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{precision.upper()}")
    params.nthread = usable_processors()
    with progress.task(f"Rounding {files.name} to {precision.upper()}"):
        if llama.llama_model_quantize(bytes(files.path), bytes(output), ctypes.byref(params)):
            raise InputError(
                f"llama.cpp can't round {files.name} to {precision}: {native.recent_errors()}"
            )
