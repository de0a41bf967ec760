"""The text baselines, and what layers add to them."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from tests import sklearn_oracle, synthetic
from wazn.audit.fitting.probes.solvers import layers
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import fit_text_baselines
from wazn.audit.fitting.text_features import word_features
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.bundle import open_bundle
from wazn.packages.tables.table import Table

LETTERS = list("بجدرزسشصضطعغفقكل")


def random_words(count, lengths=(4, 8), seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(LETTERS, rng.integers(*lengths))) for _ in range(count)]


def text_scores(labels, **columns):
    """Each baseline's test macro-F1, on a 3:1:1 split in the order given."""
    split = np.resize(["train", "train", "train", "dev", "test"], len(labels)).tolist()
    groups = list(map(str, range(len(labels))))
    items = Table({"label": list(map(str, labels)), "split": split, "group": groups, **columns})
    task = Task("x", "label", items, np.arange(len(labels)), states=None)
    truth = task.labels[task.split("test")]
    return {
        baseline.name: f1_score(truth, baseline.predictions, average="macro")
        for baseline in fit_text_baselines(task, Settings().probing, Resources())
    }


@pytest.mark.parametrize(
    "label_of",
    [
        pytest.param(lambda word: word[0] in LETTERS[:8], id="its first letter"),
        pytest.param(lambda word: word[-1] in LETTERS[:8], id="its last letter"),
        pytest.param(lambda word: word[-4] in LETTERS[:8], id="a letter by its place"),
        pytest.param(lambda word: len(word) % 2, id="its length"),
    ],
)
def test_the_baseline_reads_what_a_bag_of_ngrams_cannot(label_of):
    words = random_words(1_000)
    assert text_scores(list(map(label_of, words)), surface=words)["surface-text"] > 0.93


@pytest.mark.parametrize("place", [-2, -1, 1])
@pytest.mark.parametrize("shown", [True, False])
def test_a_word_in_a_sentence_gets_the_neighbours_that_the_model_saw(place, shown):
    rng, words = np.random.default_rng(0), random_words(500)
    around = rng.choice(["في", "من", "قد", "لم"], (len(words), 5)).astype(object)
    around[:, 2] = words
    sentences = [" ".join(row) for row in around]
    labels = np.isin(around[:, 2 + place], ["في", "من"])
    scores = text_scores(
        labels, surface=words, sentence=sentences, prompt=sentences if shown else words
    )
    assert scores["surface-text"] < 0.65
    assert (scores["prompt-text"] > 0.95) == (scores.get("context-text", 0) > 0.95) == shown


def half_spelt(path, states):
    """The spelling tells the label of half of the words. `states` maps two signals to layers."""
    rng, rows = np.random.default_rng(0), []
    for word in dict.fromkeys(random_words(2_400, (4, 5))):
        label = synthetic.CLASSES[rng.integers(3)]
        prefix = {"ADJ": "أ", "NOUN": "م", "VERB": "ي"}[label] if rng.random() < 0.5 else ""
        split = str(rng.choice(["train", "dev", "test"], p=[0.2, 0.1, 0.7]))
        rows.append({"surface": prefix + word, "root": word, "pos": label, "split": split})
    noise = synthetic.states(rows, [0], width=6)[:, 0] / 100
    label = np.eye(6)[[synthetic.CLASSES.index(row["pos"]) for row in rows]]
    spelt = np.array([len(row["surface"]) == 5 for row in rows])[:, None]
    values = np.stack(states(label * spelt, label * ~spelt), axis=1) + noise[:, None]
    rows = [row | {"lemma": row["surface"], "prompt": row["surface"]} for row in rows]
    return synthetic.bundle(path, rows, values.astype(np.float32))


@pytest.fixture(scope="module")
def complementary(tmp_path_factory):
    """Layer 1 knows just the words whose spelling tells nothing, and layer 0 just the others."""
    path = tmp_path_factory.mktemp("beyond") / "x.h5"
    return half_spelt(path, lambda spelt, unspelt: [spelt / 50, unspelt])


def test_a_layer_no_better_than_the_text_can_still_add_to_it(complementary):
    found = run_audit(complementary, settings=Settings(k=(2,), draws=999))
    assert found.layers[1].score.macro_f1 == pytest.approx(
        found.baselines[1].score.macro_f1, abs=0.05
    )
    (beyond,) = found.beyond_text
    assert (beyond.verdict, beyond.score.macro_f1 > 0.97) == ("supported", True)
    copy, new = found.beyond_text_by_layer
    assert copy.interval[0] < 0 < 0.25 < new.interval[0]


@pytest.mark.usefixtures("blank_figures")
def test_layers_that_only_copy_the_spelling_add_nothing(audit, tmp_path):
    path = half_spelt(tmp_path / "x.h5", lambda spelt, _: [0 * spelt, spelt])
    output = audit("run", path, "-o", tmp_path / "r", "--k", 1, "--draws", 999).stdout
    document = json.loads((tmp_path / "r/report.json").read_text("utf-8"))
    assert document["comparisons"][0]["verdict"] == "supported"
    (beyond,) = document["beyond_text"]
    assert beyond.keys() >= {"bundle", "target", "layers", "delta", "interval", "verdict"}
    assert beyond["verdict"] != "supported"
    assert beyond["interval"][0] < 0 < beyond["interval"][1]
    assert output.index(beyond["verdict"].replace("-", " ")) < output.index("supported.")


@pytest.mark.parametrize(("c", "as_gram"), [(None, True), (None, False), (1.0, True)])
def test_the_text_alone_and_with_layers_equals_scikit_learn(complementary, c, as_gram, monkeypatch):
    monkeypatch.setattr("wazn.audit.fitting.text._COUNT_WEIGHTS", (10,))
    if not as_gram:
        monkeypatch.setattr(layers, "RESIDENT_BYTES", 0)
    (stored,) = run_audit(complementary, settings=Settings(k=(1,), c=c, draws=99)).predictions
    with open_bundle(complementary) as bundle:
        items = bundle.items
    train, test = (np.array(items["split"]) == name for name in ("train", "test"))
    features = [
        {name: 10 * n if name.startswith("count of") else 1 for name, n in Counter(names).items()}
        for names in map(word_features, items["surface"])
    ]
    text = (
        DictVectorizer(sparse=False)
        .fit([features[i] for i in np.flatnonzero(train)])
        .transform(features)
    )
    states = np.load(complementary.with_suffix(".npy"))[:, 0].astype(float)
    states = StandardScaler().fit(states[train]).transform(states)
    text_c, layer_c = stored.cs["surface-text"], stored.cs["text + layers 0"]
    assert c is None or text_c == layer_c == c
    for name, X in [
        ("surface-text", text * text_c**0.5),
        ("text + layers 0", np.hstack([text * text_c**0.5, states * layer_c**0.5])),
    ]:
        X = sparse.csr_matrix(X)
        theirs = sklearn_oracle.logistic().fit(X[train], np.array(items["pos"])[train])
        np.testing.assert_array_equal(
            np.array(stored.classes)[stored.probes[name]], theirs.predict(X[test])
        )


@pytest.mark.real
def test_on_real_words_the_baseline_beats_the_ngrams_that_a_sceptic_would_try():
    from wazn.builder.data.sources import lexicon_words

    drawn = lexicon_words(900, 0, None).table
    words, labels = np.array(drawn["surface"]), np.array(drawn["pos"])
    train, test = np.arange(len(words)) % 5 < 3, np.arange(len(words)) % 5 == 4
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)).fit(words[train])
    theirs = LogisticRegression(alpha=0.1).fit(grams.transform(words[train]), labels[train])
    sceptic = f1_score(labels[test], theirs.predict(grams.transform(words[test])), average="macro")
    assert text_scores(labels, surface=words.tolist())["surface-text"] > sceptic > 0.6


@pytest.mark.real
def test_on_the_pilot_the_text_alone_is_level_with_the_published_probes(pilot_file):
    from wazn.builder.recipes import load_recipe

    rows = [json.loads(line) for line in pilot_file.read_text("utf-8").splitlines()]
    columns = {name: [row[name] for row in rows] for name in ("surface", "pos", "split")}
    prompts = [load_recipe("geometry-pilot").prompt[0].format(**row) for row in rows]
    items = Table(columns | {"prompt": prompts, "group": columns["surface"]})
    task = Task("pilot", "pos", items, np.arange(len(rows)), states=None)
    word, prompt = (
        (baseline.predictions == task.labels[task.split("test")]).sum()
        for baseline in fit_text_baselines(task, Settings().probing, Resources())
    )
    assert word > 139  # what unmarked character n-grams get
    assert prompt >= 182
