"""`wazn tokens`: how finely a tokenizer cuts Arabic words, and whether it cuts at morphemes."""

import logging
from collections.abc import Sequence
from pathlib import Path

from wazn.builder.data.data_files import Paths, listed, listed_paths
from wazn.builder.data.user_data import Reading
from wazn.builder.tokens.alignment import Alignment, measure_alignment
from wazn.builder.tokens.gold import default_words, read_words
from wazn.builder.tokens.vocabularies import open_vocabulary
from wazn.packages.errors import InputError

log = logging.getLogger(__name__)


def measure_tokenizers(
    model: str | Path | Sequence[str | Path],
    data: Paths | None = None,
    *,
    reading: Reading | None = None,
) -> list[Alignment]:
    """Each model's fertility, and its alignment with morphemes. No weights are fetched or loaded.

    The words are those of `data`, cut as its `segments` column says or else as CAMeL does. Without
    `data` they are real words from the lexicon.
    """
    reading, paths = reading or Reading(), listed_paths(data)
    if not (models := list(dict.fromkeys(listed(model)))):
        raise InputError("No model was given. Name one with --model.")
    if not paths and (reading.header or reading.columns or reading.keep):
        raise InputError("--header, --column and --keep apply to a file. Give one with --data.")
    words = read_words(paths, reading) if paths else default_words(reading.lexicon)
    if not words.words:
        raise InputError(f"There are no words to measure in {paths[0] if paths else words.source}.")
    found = []
    for name in models:
        with open_vocabulary(name) as vocabulary:
            found.append(result := measure_alignment(vocabulary, words))
        if result.unknown_words:
            log.warning(
                "%s reads all or part of %s words as its unknown token. That counts as one token, "
                "which flatters its fertility and coverage.",
                result.model, f"{result.unknown_words:,}",
            )  # fmt: skip
    return found
