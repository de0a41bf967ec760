"""`wazn patch`: from minimal pairs, or from drawn roots, to a bundle of interventions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wazn.builder.capture.recording import Output
from wazn.builder.capture.survey import survey
from wazn.builder.capture.trial import try_model
from wazn.builder.data.data_files import Paths, listed_paths
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.model import open_model
from wazn.builder.models import find_gguf
from wazn.builder.models.hub import short_name
from wazn.builder.patching.causal_engine import CausalEngine
from wazn.builder.patching.experiment import Experiment
from wazn.builder.patching.masked_engine import MaskedEngine
from wazn.builder.patching.nonce import TRIALS, design_nonce, pose_nonce
from wazn.builder.patching.pair_experiment import design_direction, design_pairs, pose_pairs
from wazn.builder.patching.recording import record_experiment
from wazn.builder.scoring.checkpoint import find_checkpoint
from wazn.packages.arguments import one_or_more
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError

SEED = 17


def patch_pairs(
    pairs: Paths,
    output: str | Path,
    *,
    model: str | Path,
    direction: bool = False,
    test_on: str | Path | None = None,
    seed: int | None = None,
    bos: bool | None = None,
    reading: Reading | None = None,
    threads: int | None = None,
    shard: str | None = None,
) -> Path:
    """Patch each pair's prompts into each other at every layer, and return the bundle's path.

    `pairs` is a table with `base`, `source`, `base_answer`, `source_answer` and optionally
    `group`. For a masked model, both prompts hold `[MASK]`.

    With `direction`, the difference between the two is also learnt on some groups, and that
    component alone is swapped on others. `seed` chooses them, unless `test_on` names the test's
    pairs: another table, or `COLUMN=VALUE`.

    After an interruption, the same call goes on where it stopped. `bos`, `reading` and `shard` are
    as in `build_bundle`.
    """
    destination = _output(Path(output), str(model), shard)
    paths, reading = listed_paths(pairs), reading or Reading()
    if direction:
        design = design_direction(paths, reading, test_on, SEED if seed is None else seed)
    elif test_on is not None or seed is not None:
        raise InputError("--test-on and --seed say where to test a direction. Add --direction.")
    else:
        design = design_pairs(paths, reading)
    return _run(str(model), partial(pose_pairs, design=design, bos=bos), destination, threads)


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
    part = None if shard is None else Shard.parse(shard)
    return Output.for_each([short_name(model)], path, part)[0]


def _run(
    name: str,
    pose: Callable[[CausalEngine | MaskedEngine], Experiment[Any]],
    output: Output,
    threads: int | None,
) -> Path:
    files = find_gguf(name)
    try_model(files.path)
    with open_model(files.path) as model:
        if survey(model).causal:
            experiment = pose(CausalEngine(model, threads))
        else:
            experiment = pose(MaskedEngine(model, find_checkpoint(name), threads))
        record_experiment(files, experiment, output, threads)
    return output.path
