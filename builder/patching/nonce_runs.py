"""The runs of `wazn patch nonce` for one couple of roots, in one model's tokens."""

from collections.abc import Sequence
from itertools import permutations

from wazn.builder.capture.decoding import Ids
from wazn.builder.llama.model import Model
from wazn.builder.patching.answers import parting
from wazn.builder.patching.causal_pairs import CausalPair
from wazn.builder.patching.couples import Couple, Stimuli
from wazn.builder.patching.erasing import Erasers
from wazn.builder.patching.experiment import tokens_of_prompts
from wazn.builder.patching.interventions import Query, Run, patch_final, shared_start, unpatched
from wazn.builder.patching.pairs import pair_runs
from wazn.builder.recipes import Study
from wazn.builder.study.questions import pose
from wazn.packages.errors import InputError, first_few
from wazn.packages.patching import scores
from wazn.packages.patching.scores import RADICALS, UNPATCHED, erasure_run, hidden_radical, slot_run


class NonceRuns:
    """Turns couples into runs. The prompts are those with which the study asks for a word."""

    def __init__(self, model: Model, stimuli: Stimuli, study: Study, bos: bool) -> None:
        self._model, self._stimuli = model, stimuli
        both, prompts = pose(stimuli.table, study, None)
        asking = [row for row, kind in enumerate(both["kind"]) if kind != "word"]
        self._prompts = [prompts[row] for row in asking]
        self.table = both.take(asking).with_columns(prompt=[p.text for p in self._prompts])
        tokens, self.bos_added = tokens_of_prompts(model, self._prompts, self.table, bos)
        self.texts = [prompt.ids for prompt in tokens]

    def runs(self, kind: str, couple: Couple, erasers: Erasers) -> list[Run[Query]]:
        if kind == scores.ERASURE:
            return self._erasures(couple.base, erasers)
        if kind == scores.SLOT:
            return self._slots(couple)
        other = couple.source if kind == scores.ROOT else couple.repatterned
        return self._swaps(couple.base, other)

    def _swaps(self, *rows: int) -> list[Run[Query]]:
        words = [self._answer(row, self.table["surface"][row]) for row in rows]
        base, source = (self.texts[row] for row in rows)
        if base == source or words[0] == words[1]:
            raise self._alike([self.table["surface"][row] for row in rows])
        shared, answers = parting(self._model.tokenizer, *words)
        pair = CausalPair({"base": base + shared, "source": source + shared}, answers)
        # Chance decided which of the two is the base, so the other direction would repeat this one.
        return pair_runs(pair, self._model.layers, ["base"])

    def _slots(self, couple: Couple) -> list[Run[Query]]:
        """After the last layer a patch only gives the source's own answer, so that is left out."""
        root, foreign = self.table["root"][couple.base], self._stimuli.foreign_letter(couple)
        letters = self._stimuli.written(root + self.table["root"][couple.source] + foreign)
        sources = {
            (radical, row == couple.across): self._about_to_write(row, "", radical, letters)[0]
            for row in (couple.source, couple.across)
            for radical in RADICALS
        }
        runs, layers = [], range(self._model.layers - 1)
        for radical in RADICALS:
            base, endings = self._about_to_write(couple.base, root, radical, letters)
            runs.append(Run(slot_run(radical), [UNPATCHED], [unpatched(base, e) for e in endings]))
        hosts = [(i, hidden_radical(i, tested)) for i, tested in permutations(RADICALS, 2)]
        for radical, hidden in dict.fromkeys(hosts):
            so_far = root[: hidden - 1] + foreign + root[hidden:] if hidden else root
            base, endings = self._about_to_write(couple.base, so_far, radical, letters)
            for (slot, across), source in sources.items():
                queries = [patch_final(base, source, ending) for ending in endings]
                runs.append(Run(slot_run(radical, slot, across, hidden), layers, queries))
        return runs

    def _about_to_write(
        self, row: int, root: str, radical: int, letters: str
    ) -> tuple[Ids, list[Ids]]:
        """The prompt and a word up to where these letters would part, and the rest of each."""
        start = self._stimuli.before_radicals(row, root)[radical - 1]
        written = [self._answer(row, start + letter) for letter in letters]
        shared = shared_start(*written)
        if len(set(written)) < len(letters) or shared in written:
            raise self._alike(letters)
        return self.texts[row] + shared, [tokens[len(shared) :] for tokens in written]

    def _erasures(self, row: int, erasers: Erasers) -> list[Run[Query]]:
        """Each asks for the whole word, and for its tokens up to the end of its first letter."""
        text, surface = self.texts[row], self.table["surface"][row]
        word, spell = self._answer(row, surface), self._model.tokenizer.spell
        starts = [word[:end] for end in range(1, len(word) + 1)]
        first = next((s for s in starts if surface[0].encode() in spell(s)), None)
        if first is None:
            raise self._alike(surface)
        runs = [Run("base", [UNPATCHED], [unpatched(text, word), unpatched(text, first)])]
        for concept in scores.CONCEPTS:
            for erasure, edit in erasers.edits(concept, self.table["root"][row]).items():
                queries = [unpatched(text, word, edit), unpatched(text, first, edit)]
                runs.append(Run(erasure_run(concept, erasure), erasers.layers, queries))
        return runs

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
