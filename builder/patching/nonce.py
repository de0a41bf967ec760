"""The trials of `wazn patch nonce`: swaps, slot against letter, and erasure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wazn.builder.capture.decoding import Ids
from wazn.builder.data.user_data import Reading
from wazn.builder.dataset import load_dataset
from wazn.builder.llama.model import Model
from wazn.builder.patching.branches import Run, Trial, patch_final, shared_start, unpatched
from wazn.builder.patching.couples import Couple, Stimuli, share_no_letter, share_only_the_first
from wazn.builder.patching.erasing import Erasers, spread_layers
from wazn.builder.patching.experiment import Experiment, texts_of
from wazn.builder.patching.pairs import Pair
from wazn.builder.recipes import Recipe, Split, Study
from wazn.builder.study.questions import pose
from wazn.packages.errors import InputError, first_few
from wazn.packages.patching import scores
from wazn.packages.patching.scores import RADICALS, UNPATCHED, erasure_run, slot_run
from wazn.packages.tables.table import Table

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
    couples = {scores.ROOT: stimuli.couples(trials, share_only_the_first, share_no_letter)}
    couples |= dict.fromkeys(
        (scores.PATTERN, scores.SLOT, scores.ERASURE), stimuli.couples(trials, share_no_letter)
    )
    listed = [(kind, couple) for kind in couples for couple in couples[kind]]
    return Design(stimuli, listed, recipe.study, recipe.seed, provenance)


def pose_nonce(
    model: Model, design: Design, erase_at: Sequence[int], bos: bool | None
) -> Experiment:
    """An item for each couple and kind of trial, after one for each stimulus that is probed."""
    if beyond := [layer for layer in erase_at if layer not in range(model.layers)]:
        raise InputError(
            f"--erase-at has {first_few(beyond)}, and the layers are 0 to {model.layers - 1}."
        )
    asker, probed = _Asker(model, design, bool(bos)), design.stimuli.probed()
    items = _items(asker.table, probed, listed := design.trials)
    erasers = Erasers(items, sorted(set(erase_at)) or spread_layers(model.layers), design.seed)
    trials = [
        Trial(item, asker.runs(kind, couple, erasers))
        for item, (kind, couple) in enumerate(listed, len(probed))
    ]
    texts = [asker.texts[row] for row in (*probed, *(couple.base for _, couple in listed))]
    trials.sort(key=lambda trial: (items["kind"][trial.item], texts[trial.item]))
    provenance = design.provenance | {
        "patching": design.provenance["patching"] | {"erased_layers": erasers.layers}
    }
    return Experiment(items, texts, asker.bos_added, trials, provenance, erasers.learn)


def _items(table: Table, probed: Sequence[int], listed: Sequence[tuple[str, Couple]]) -> Table:
    """A trial is described by its base's stimulus, and its couple is its group."""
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
    )


class _Asker:
    """Turns couples into runs. The prompts are those with which the study asks for a word."""

    def __init__(self, model: Model, design: Design, bos: bool) -> None:
        self._model, self._stimuli = model, design.stimuli
        both, prompts = pose(design.stimuli.table, design.study, None)
        asking = [row for row, kind in enumerate(both["kind"]) if kind != "word"]
        self._prompts = [prompts[row] for row in asking]
        self.table = both.take(asking).with_columns(prompt=[p.text for p in self._prompts])
        self.texts, self.bos_added = texts_of(model, self._prompts, self.table, bos)

    def runs(self, kind: str, couple: Couple, erasers: Erasers) -> list[Run]:
        if kind == scores.ERASURE:
            return self._erasures(couple.base, erasers)
        if kind == scores.SLOT:
            return self._slots(couple)
        rows = couple.base, couple.source if kind == scores.ROOT else couple.repatterned
        pair = Pair.of(*(self.texts[row] for row in rows), *(self._word(row, "\n") for row in rows))
        if pair is None or pair.base == pair.source:
            raise self._alike([self.table["surface"][row] for row in rows])
        # Chance decided which of the two is the base, so the other direction would repeat this one.
        return pair.runs(self._model.layers, True, ["base"])

    def _slots(self, couple: Couple) -> list[Run]:
        letters = self._stimuli.letters(couple.base) + self._stimuli.letters(couple.source)
        sources = {
            (radical, row == couple.across): self._about_to_write(row, radical, letters)[0]
            for row in (couple.source, couple.across)
            for radical in RADICALS
        }
        runs, layers = [], range(self._model.layers)
        for radical in RADICALS:
            base, endings = self._about_to_write(couple.base, radical, letters)
            runs.append(Run(slot_run(radical), [UNPATCHED], [unpatched(base, e) for e in endings]))
            runs += [
                Run(slot_run(radical, *slot), layers, [patch_final(base, text, e) for e in endings])
                for slot, text in sources.items()
            ]
        return runs

    def _about_to_write(self, row: int, radical: int, letters: str) -> tuple[Ids, list[Ids]]:
        """The prompt and its word up to where these letters would part, and the rest of each."""
        start = self._stimuli.before_radicals(row)[radical - 1]
        written = [self._answer(row, start + letter) for letter in letters]
        shared = shared_start(*written)
        if len(set(written)) < len(letters) or shared in written:
            raise self._alike(letters)
        return self.texts[row] + shared, [tokens[len(shared) :] for tokens in written]

    def _erasures(self, row: int, erasers: Erasers) -> list[Run]:
        text, word = self.texts[row], self._word(row)
        runs = [Run("base", [UNPATCHED], [unpatched(text, word)])]
        for concept in scores.CONCEPTS:
            edits = erasers.edit(concept), erasers.control(concept, self.table["root"][row])
            runs += [
                Run(erasure_run(concept, shuffled), erasers.layers, [unpatched(text, word, edit)])
                for shuffled, edit in zip((False, True), edits, strict=True)
            ]
        return runs

    def _word(self, row: int, ending: str = "") -> Ids:
        return self._answer(row, self.table["surface"][row] + ending)

    def _answer(self, row: int, text: str) -> Ids:
        answer = self._model.tokenizer.continuation(self._prompts[row], text)
        if (total := len(self.texts[row]) + len(answer)) > self._model.max_tokens:
            raise InputError(
                f"A prompt and its answer take {total:,} tokens, and the limit for this model is "
                f"{self._model.max_tokens:,}."
            )
        return answer

    def _alike(self, texts: Sequence[str]) -> InputError:
        return InputError(
            f"The tokens of {self._model.path.name} don't tell {first_few(texts)} apart. Choose a "
            "model whose tokenizer does, or another --script."
        )
