"""The trials of `wazn patch PAIRS`, for either kind of model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wazn.builder.data.data_files import listed_paths
from wazn.builder.data.user_data import Reading
from wazn.builder.patching.causal_engine import CausalEngine
from wazn.builder.patching.causal_pairs import pose_causal
from wazn.builder.patching.directions import DirectionSwaps
from wazn.builder.patching.engine import Engine, refusal
from wazn.builder.patching.experiment import Experiment
from wazn.builder.patching.held_out import SplitPairs, split_pairs
from wazn.builder.patching.interventions import Trial
from wazn.builder.patching.masked_engine import MaskedEngine
from wazn.builder.patching.masked_pairs import pose_masked
from wazn.builder.patching.pairs import Pair, pair_items, pair_runs, read_pairs, unpatched_runs
from wazn.packages.bundle import Position
from wazn.packages.errors import InputError, first_few
from wazn.packages.patching.scores import PAIRS, SIDES, STIMULUS
from wazn.packages.tables.choosing import as_list, kept
from wazn.packages.tables.table import Table, column_name


@dataclass(frozen=True)
class PairDesign:
    """All that is known of the pairs before a model is opened."""

    items: Table
    provenance: dict[str, Any]
    split: SplitPairs | None = None
    """If a direction is to be learnt."""
    seed: int = 0


def design_pairs(paths: Sequence[Path], reading: Reading) -> PairDesign:
    words = read_pairs(paths, reading)
    return PairDesign(pair_items(words.table), words.provenance())


def design_direction(
    paths: Sequence[Path], reading: Reading, test_on: str | Path | None, seed: int
) -> PairDesign:
    """`test_on` is another table, or `COLUMN=VALUE` for some rows of this one."""
    words, others = read_pairs(paths, reading), None
    table, stated = words.table, dict[str, Any](direction=True, seed=seed, test_on=None)
    if test_on is not None and (Path(test_on).is_file() or "=" not in str(test_on)):
        read = read_pairs(listed_paths(test_on), replace(reading, keep={}))
        others = _kept_where_possible(read.table, reading)
        stated |= {"test_on": Path(test_on).name, "test_data": read.provenance()["data"]}
    elif test_on is not None:
        table, others = _parted(table, str(test_on))
        stated["test_on"] = str(test_on)
    conditions = list(dict.fromkeys(filter(None, table.get("condition"))))
    if len(conditions) > 1 and "condition" not in map(column_name, reading.keep):
        raise InputError(
            f"The pairs have the conditions {first_few(conditions)}, whose directions may differ. "
            "Choose one, or several that should share a direction, with --keep condition=NAME."
        )
    split = split_pairs(table, others, seed)
    provenance = words.provenance() | {"patching": stated}
    return PairDesign(split.items, provenance, split, seed)


def _kept_where_possible(table: Table, reading: Reading) -> Table:
    """`--keep` also chooses among the test's pairs, if any of them has the column's value."""
    for name, values in reading.keep.items():
        with suppress(InputError):
            table = kept(table, column_name(name), values)
    return table


def _parted(table: Table, condition: str) -> tuple[Table, Table]:
    """The rows that don't meet `COLUMN=VALUE`, and those that do."""
    name, _, values = condition.partition("=")
    met = kept(table, column_name(name), as_list(values))
    cells, chosen = table[column_name(name)], set(met[column_name(name)])
    if not (rest := [row for row, cell in enumerate(cells) if cell not in chosen]):
        raise InputError(f"Every pair has {condition}, so none is left to learn from.")
    return table.take(rest), met


def pose_pairs(
    engine: CausalEngine | MaskedEngine, design: PairDesign, bos: bool | None
) -> Experiment[Any]:
    words = design.split.words if design.split else None
    provenance = {"recipe": {"name": "patch pairs", "bos": bos}, **design.provenance}
    design = replace(design, provenance=provenance)
    if isinstance(engine, MaskedEngine):
        return _experiment(engine, design, pose_masked(engine, design.items, words), False)
    return _experiment(engine, design, *pose_causal(engine.model, design.items, words, bos))


def _experiment[Q](
    engine: Engine[Q], design: PairDesign, pairs: Sequence[Pair[Q]], bos_added: bool
) -> Experiment[Q]:
    items, layers = design.items, engine.model.layers
    prompts = [pair.at_the_answer() for pair in pairs]
    order = sorted(range(len(pairs)), key=prompts.__getitem__)
    runs = [
        pair_runs(pair, layers) if kind == PAIRS else unpatched_runs(pair)
        for pair, kind in zip(pairs, items["kind"], strict=True)
    ]
    if not design.split:
        trials = [Trial(row, runs[row]) for row in order]
        position = Position.WORD_FIRST if "mask" in pairs[0].spans else Position.FINAL
        return Experiment(engine, items, prompts, position, bos_added, trials, design.provenance)
    if layers < 2:
        raise refusal(engine.model, "it has no layer before its last, at which to swap a direction")
    swaps = DirectionSwaps(design.split, pairs, layers, design.seed)
    return Experiment(
        engine,
        _with_sources(items),
        [pair.at_the_words(side) for side in SIDES for pair in pairs],
        Position.WORD_MEAN,
        bos_added,
        [Trial(row, runs[row] + swaps.runs(row)) for row in order],
        design.provenance,
        swaps.learn,
    )


def _with_sources(items: Table) -> Table:
    """A pair's own states are its base's. Its source's are those of one more item."""
    return items.take([*range(len(items))] * 2).with_columns(
        id=[*items["id"], *(f"{name}-source" for name in items["id"])],
        kind=[*items["kind"], *[STIMULUS] * len(items)],
        prompt=[*items["base"], *items["source"]],
    )
