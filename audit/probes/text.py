"""What can be predicted from text alone, with no model."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from wazn.audit.probes.fitting import TrainingSet
from wazn.audit.probes.kinds import Probe
from wazn.packages.arrays import Ints

LONGEST_NGRAM = 4


def predict_from_text(texts: Sequence[str], labels: Ints, train: Ints, test: Ints) -> Ints:
    """Logistic regression on the presence of lower-cased character 1- to 4-grams, unscaled."""
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    rows = np.array([distinct[text] for text in texts])
    vocabulary: dict[str, int] = {}
    columns = [
        [vocabulary.setdefault(gram, len(vocabulary)) for gram in _ngrams(text)]
        for text in distinct
    ]
    indices = np.array([column for own in columns for column in own], np.int64)
    starts = np.cumsum([0, *map(len, columns)])
    features = sparse.csr_array((np.ones(len(indices)), indices, starts))
    training = TrainingSet(lambda _: features, [0], rows[train], labels[train], standardise=False)
    return training.predict([(0,)], rows[test], Probe())[0]


def _ngrams(text: str) -> list[str]:
    text = re.sub(r"\s\s+", " ", text.lower())
    sizes = range(1, LONGEST_NGRAM + 1)
    return sorted({text[i : i + n] for n in sizes for i in range(len(text) - n + 1)})
