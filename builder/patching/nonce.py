"""The trials of `wazn patch nonce`: swaps, slot against letter, and erasure."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wazn.builder.data.user_data import Reading
from wazn.builder.dataset import load_dataset
from wazn.builder.llama.model import Model
from wazn.builder.patching.causal_engine import CausalEngine
from wazn.builder.patching.couples import Couple, Stimuli, share_no_letter, share_only_the_first
from wazn.builder.patching.engine import refusal
from wazn.builder.patching.erasing import Erasers, spread_layers
from wazn.builder.patching.experiment import Experiment
from wazn.builder.patching.interventions import Query, Trial
from wazn.builder.patching.masked_engine import MaskedEngine
from wazn.builder.patching.nonce_runs import NonceRuns
from wazn.builder.recipes import Recipe, Split, Study
from wazn.packages.bundle import Position, Tokens
from wazn.packages.errors import InputError, first_few
from wazn.packages.patching import scores
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)

TRIALS = 32

_RECIPE = Recipe(
    name="patch nonce",
    target="pattern",
    study=Study(nonce=400, real=200),
    split=Split(train=50, dev=20, test=30),
)


@dataclass(frozen=True)
class Design:
    stimuli: Stimuli
    trials: Sequence[tuple[str, Couple]]
    """Each with its kind."""
    study: Study
    seed: int
    provenance: dict[str, Any]


def design_nonce(
    study: dict[str, Any], trials: int, seed: int | None, lexicon: str | Path | None
) -> Design:
    """Draw the roots, split them, and couple those of dev and test."""
    if not isinstance(trials, int) or trials < 4:
        raise InputError(f"--trials must be a whole number from 4 up, not {trials!r}.")
    given = {f"study.{k}": str(v) if isinstance(v, Path) else v for k, v in study.items()}
    recipe = _RECIPE.changed({"seed": seed, **given})
    if recipe.study is None or recipe.study.dataset:
        raise InputError("`wazn patch nonce` makes its own words, and takes no dataset.")
    dataset = load_dataset(recipe, None, Reading(lexicon=lexicon), None)
    stimuli, stated = (
        Stimuli(dataset.items, recipe.study, recipe.seed),
        dataset.provenance["recipe"],
    )
    provenance = dataset.provenance | {
        "recipe": {key: stated[key] for key in ("name", "seed", "split")},
        "patching": {"stimuli": stated["study"], "trials": trials},
    }
    return Design(stimuli, _trials(stimuli, trials), recipe.study, recipe.seed, provenance)


def _trials(stimuli: Stimuli, count: int) -> list[tuple[str, Couple]]:
    """The swaps choose no layer, and so need no dev."""
    table, apart = stimuli.table, stimuli.couples(count, share_no_letter)
    alike = stimuli.couples(count, share_only_the_first, share_no_letter)
    couples = {
        scores.ROOT: [couple for couple in alike if table["split"][couple.base] == "test"],
        scores.PATTERN: [couple for couple in apart if table["split"][couple.base] == "test"],
        scores.SLOT: apart,
        scores.ERASURE: [
            replace(couple, base=stimuli.alternating(table["root"][couple.base], turn)[0])
            for turn, couple in enumerate(apart)
        ],
    }
    return [(kind, couple) for kind in couples for couple in couples[kind]]


def pose_nonce(
    engine: CausalEngine | MaskedEngine, design: Design, erase_at: Sequence[int], bos: bool | None
) -> Experiment[Query]:
    """An item for each couple and kind of trial, after one for each stimulus that is probed."""
    model = engine.model
    if isinstance(engine, MaskedEngine):
        raise refusal(
            model,
            "it is an encoder, and `wazn patch nonce` has a model write words. Choose a decoder",
        )
    layers = _erased_layers(model, erase_at)
    posed, probed = (
        NonceRuns(model, design.stimuli, design.study, bool(bos)),
        design.stimuli.probed(),
    )
    items = _items(posed.table, design, probed)
    erasers = Erasers(items, layers, design.seed)
    trials = [
        Trial(item, posed.runs(kind, couple, erasers))
        for item, (kind, couple) in enumerate(design.trials, len(probed))
    ]
    texts = [posed.texts[row] for row in (*probed, *(couple.base for _, couple in design.trials))]
    trials.sort(key=lambda trial: (items["kind"][trial.item], texts[trial.item]))
    provenance = design.provenance | {
        "patching": design.provenance["patching"] | {"erased_layers": layers}
    }
    prompts = [Tokens(text, (len(text) - 1, len(text))) for text in texts]
    return Experiment(
        engine, items, prompts, Position.FINAL, posed.bos_added, trials, provenance, erasers.learn
    )


def _erased_layers(model: Model, erase_at: Sequence[int]) -> list[int]:
    last = model.layers - 1
    if beyond := [layer for layer in erase_at if layer not in range(model.layers)]:
        raise InputError(f"--erase-at has {first_few(beyond)}, and the layers are 0 to {last}.")
    reason = f"after the last layer, {last}, an edit reaches only the word's first token"
    if not last or set(erase_at) == {last}:
        raise InputError(f"There is no layer to erase at: {reason}.")
    if last in erase_at:
        log.info("One layer of --erase-at is left out: %s.", reason)
    return sorted(set(erase_at) - {last}) or spread_layers(model.layers)


def _items(table: Table, design: Design, probed: Sequence[int]) -> Table:
    """A trial is described by its base's stimulus, and its couple is its group."""
    listed, foreign = design.trials, design.stimuli.foreign_letter
    items = table.take([*probed, *(couple.base for _, couple in listed)])
    roots, words, blank = table["root"], table["surface"], [""] * len(probed)
    groups = [f"{roots[couple.base]}+{roots[couple.source]}" for _, couple in listed]
    kinds = [scores.STIMULUS] * len(probed) + [kind for kind, _ in listed]
    others = {scores.ROOT: "source", scores.SLOT: "source", scores.PATTERN: "repatterned"}
    return items.with_columns(
        id=[f"{name}-{kind}" for name, kind in zip(items["stimulus"], kinds, strict=True)],
        kind=kinds,
        group=[*items["group"][: len(probed)], *groups],
        source_word=blank
        + [words[getattr(c, others[k])] if k in others else "" for k, c in listed],
        across_word=blank + [words[c.across] if k == scores.SLOT else "" for k, c in listed],
        foreign_letter=blank + [foreign(c) if k == scores.SLOT else "" for k, c in listed],
    )
