"""`wazn score`: from pairs of sentences, or the wug test's, to a bundle for each model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wazn.builder.capture.recording import Output
from wazn.builder.capture.survey import survey
from wazn.builder.capture.trial import try_model
from wazn.builder.data.data_files import Paths, listed, listed_paths
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.model import Model, open_model
from wazn.builder.models import find_gguf
from wazn.builder.models.hub import ModelFiles, short_name
from wazn.builder.models.untrained import untrained_gguf
from wazn.builder.scoring.causal import causal_scorer
from wazn.builder.scoring.checkpoint import MaskedCheckpoint, find_checkpoint
from wazn.builder.scoring.masked import PLL_METHODS, MaskedScorer
from wazn.builder.scoring.pairs import read_pairs
from wazn.builder.scoring.posing import PairSet, PosedPair, pose_pairs
from wazn.builder.scoring.recording import record_scores
from wazn.builder.scoring.scorer import Scorer
from wazn.builder.scoring.wug import NONCE_ROOTS, REAL_NOUNS, SEED, wug_sentences
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError, first_few


def score_pairs(
    pairs: Paths,
    output: str | Path,
    *,
    model: Paths,
    pll: str = "word",
    whole_sentences: bool = False,
    bos: bool = True,
    untrained: bool = False,
    weights_seed: int | None = None,
    reading: Reading | None = None,
    threads: int | None = None,
    shard: str | None = None,
) -> Path:
    """Store each sentence's log-probability, for `run_audit` to judge, and return `output`.

    `pairs` is one table or several, with `good`, `bad` and optionally `word_index`, `condition`
    and `group`. A masked model gives its pseudo-log-likelihood, by the method `pll`: "word" or
    "original". It scores only the word at `word_index`, unless `whole_sentences` is set. A decoder
    scores every token, after a start token unless `bos` is off.

    The other arguments are as in `build_bundle`, and an interrupted call resumes in the same way.
    """
    scoring = _Scoring(pll.lower(), bos, _weights_seed(untrained, weights_seed), threads)
    read = partial(read_pairs, listed_paths(pairs), reading or Reading(), whole_sentences)
    scoring.run(read, _outputs(Path(output), model, untrained, weights_seed, shard))
    return Path(output)


def score_wug(
    output: str | Path,
    *,
    model: Paths,
    nonce: int = NONCE_ROOTS,
    real: int = REAL_NOUNS,
    seed: int = SEED,
    lexicon: str | Path | None = None,
    pll: str = "word",
    bos: bool = True,
    untrained: bool = False,
    weights_seed: int | None = None,
    threads: int | None = None,
    shard: str | None = None,
) -> Path:
    """Ask whether agreement follows the pattern of a word never seen, and return `output`.

    `nonce` is the number of invented roots, and `real` the most real nouns for each pattern. The
    other arguments are as in `score_pairs`.
    """
    scoring = _Scoring(pll.lower(), bos, _weights_seed(untrained, weights_seed), threads)
    draw = partial(wug_sentences, nonce, real, seed, lexicon)
    scoring.run(draw, _outputs(Path(output), model, untrained, weights_seed, shard))
    return Path(output)


def _weights_seed(untrained: bool, given: int | None) -> int | None:
    if given is not None and not untrained:
        raise InputError("--weights-seed is the seed of an untrained model, so add --untrained.")
    return SEED if untrained and given is None else given


def _outputs(
    path: Path, models: Paths, untrained: bool, weights_seed: int | None, shard: str | None
) -> dict[str, Output]:
    label = "-untrained" if untrained else ""
    label += "" if weights_seed is None else f"-{weights_seed}"
    names = {model: short_name(model) + label for model in listed(models)}
    if not names:
        raise InputError("Give a model with --model.")
    outputs = Output.for_each(list(names.values()), path, Shard.parse(shard) if shard else None)
    return dict(zip(names, outputs, strict=True))


class _Prepared(NamedTuple):
    files: ModelFiles
    checkpoint: MaskedCheckpoint | None
    """Where a masked model has its head."""
    posed: list[PosedPair]


@dataclass(frozen=True)
class _Scoring:
    pll: str
    bos: bool
    weights_seed: int | None
    threads: int | None

    def run(self, make_pairs: Callable[[], PairSet], outputs: dict[str, Output]) -> None:
        """Whatever can fail, for any of the models, does so before the first is scored."""
        if self.pll not in PLL_METHODS:
            raise InputError(f"The pll {self.pll!r} is not one of {first_few(PLL_METHODS)}.")
        pairs = make_pairs()
        prepared = {name: self._prepare(name, pairs) for name in outputs}
        for name, (files, checkpoint, posed) in prepared.items():
            with open_model(files.path) as model:
                scorer = self._scorer(model, checkpoint)
                record_scores(scorer, files, pairs, posed, outputs[name], self.threads)

    def _prepare(self, name: str, pairs: PairSet) -> _Prepared:
        seed = self.weights_seed
        # Over a sentence's tokens, the errors of rounded weights add up to more than 0.05.
        files = find_gguf(name, unrounded=True) if seed is None else untrained_gguf(name, seed)
        try_model(files.path)
        with open_model(files.path) as model:
            checkpoint = None if survey(model).causal else find_checkpoint(name)
            return _Prepared(files, checkpoint, pose_pairs(self._scorer(model, checkpoint), pairs))

    def _scorer(self, model: Model, checkpoint: MaskedCheckpoint | None) -> Scorer:
        if checkpoint is None:
            return causal_scorer(model, self.bos)
        return MaskedScorer(model, checkpoint, self.pll, self.weights_seed)
