"""`wazn patch`: from minimal pairs, or from drawn roots, to a bundle of interventions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wazn.builder.capture.recording import Output
from wazn.builder.capture.trial import try_model
from wazn.builder.data.data_files import Paths, listed_paths
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.model import Model, open_model
from wazn.builder.models import find_gguf
from wazn.builder.models.hub import short_name
from wazn.builder.patching.experiment import Experiment
from wazn.builder.patching.nonce import TRIALS, design_nonce, pose_nonce
from wazn.builder.patching.pairs import pose_pairs, read_pairs
from wazn.builder.patching.recording import record_experiment
from wazn.builder.patching.soundness import check_kind
from wazn.packages.arguments import one_or_more
from wazn.packages.bundle.shards import Shard
from wazn.packages.runtime.publish import check_folder, check_new, file_name


def patch_pairs(
    pairs: Paths,
    output: str | Path,
    *,
    model: str | Path,
    bos: bool | None = None,
    reading: Reading | None = None,
    threads: int | None = None,
    shard: str | None = None,
) -> Path:
    """Patch each pair's prompts into each other at every layer, and return the bundle's path.

    `pairs` is a table with `base`, `source`, `base_answer`, `source_answer` and optionally
    `group`. After an interruption, the same call goes on where it stopped. `bos`, `reading` and
    `shard` are as in `build_bundle`.
    """
    destination = _output(Path(output), str(model), shard)
    words = read_pairs(listed_paths(pairs), reading or Reading())
    return _run(str(model), partial(pose_pairs, words=words, bos=bos), destination, threads)


def patch_nonce(
    output: str | Path,
    *,
    model: str | Path,
    trials: int = TRIALS,
    erase_at: int | Sequence[int] = (),
    study: Mapping[str, Any] | None = None,
    seed: int | None = None,
    lexicon: str | Path | None = None,
    bos: bool | None = None,
    threads: int | None = None,
    shard: str | None = None,
) -> Path:
    """Test how a model puts a root into a pattern, and return the bundle's path.

    `trials` is the number of couples of nonce roots in test, and `erase_at` the layers at which
    subspaces are erased. The other arguments are as in `build_bundle`.
    """
    destination = _output(Path(output), str(model), shard)
    design = design_nonce(dict(study or {}), trials, seed, lexicon)
    pose = partial(pose_nonce, design=design, erase_at=one_or_more(erase_at), bos=bos)
    return _run(str(model), pose, destination, threads)


def _output(path: Path, model: str, shard: str | None) -> Output:
    name, part = short_name(model), None if shard is None else Shard.parse(shard)
    if part and path.suffix != ".h5":
        check_folder(path, "Shards")
        path /= file_name(name, part.suffix)
    if not (part and path.is_file()):  # a scheduler may run a finished job again
        check_new(path)
    return Output(path, name, part)


def _run(
    name: str, pose: Callable[[Model], Experiment], output: Output, threads: int | None
) -> Path:
    files = find_gguf(name)
    try_model(files.path)
    with open_model(files.path) as model:
        check_kind(model)
        record_experiment(model, files, pose(model), output, threads)
    return output.path
