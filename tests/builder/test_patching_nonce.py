"""`wazn patch nonce`: its trials against transformers' hooks, and its eraser against a package."""

from unittest.mock import patch

import numpy as np
import pytest
import torch

from tests.patching_oracle import Hooked
from wazn.builder.patching.command import patch_nonce
from wazn.packages.bundle import load_bundle
from wazn.packages.bundle.merging import merge_shards
from wazn.packages.errors import InputError
from wazn.packages.patching.leace import EraserFitter
from wazn.packages.patching.scores import Scores

# The package decorates a function with torch.jit.script, which torch no longer has.
with patch.object(torch.jit, "script", lambda function: function, create=True):
    from concept_erasure import LeaceEraser

pytestmark = pytest.mark.real  # the roots are checked against CAMeL's database

TEMPLATES = {"yaf3alu": "يَ1ْ2َ3ُ", "istaf3ala": "اِسْتَ1ْ2َ3َ"}
STUDY = {"nonce": 50, "real": 0, "patterns": tuple(TEMPLATES), "shots": 0}
LAYERS = range(4)


@pytest.fixture
def made(tiny, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "patched-nonce.h5"
    if not path.exists():
        patch_nonce(path, model=tiny("qwen3")[1], study=STUDY, trials=4, threads=1)
    with load_bundle(path) as bundle:
        yield bundle, Scores(bundle), Hooked(tiny("qwen3")[0])


def first(bundle, kind):
    item = bundle.items["kind"].index(kind)
    return item, {name: cells[item] for name, cells in bundle.items.columns.items()}


def word(root, pattern, before=None):
    template = TEMPLATES[pattern].partition(str(before))[0]
    return template.translate(str.maketrans("123", root))


def prompt(root, pattern):
    instruction = "Put the Arabic root into the pattern. Answer with the word alone."
    return f"{instruction}\n\nPattern: {word('فعل', pattern)}\nRoot: {'-'.join(root)}\nWord:"


def parted(texts):
    """What the token lists share at their start, and the rest of each."""
    at = next(i for i, tokens in enumerate(zip(*texts, strict=False)) if len(set(tokens)) > 1)
    return texts[0][:at], [text[at:] for text in texts]


def test_roots_keep_to_one_split_and_one_couple(made):
    frame = made[0].to_frame()
    assert frame.groupby("root")["split"].nunique().max() == 1
    home, couples = dict(zip(frame.root, frame.split, strict=True)), frame[frame.kind == "slot"]
    assert couples.split.value_counts().to_dict() == {"test": 4, "dev": 2}
    roots = [group.split("+") for group in couples.group]
    assert len({root for couple in roots for root in couple}) == 12
    assert all(len(set(a + b)) == 6 and home[a] == home[b] for a, b in roots)


def test_a_swap_of_spans_of_unequal_length_equals_hooks(made):
    bundle, scores, oracle = made
    item, row = first(bundle, "pattern")
    patterns = [row["pattern"], *TEMPLATES.keys() - {row["pattern"]}]
    prompts = [oracle.tokenizer.encode(prompt(row["root"], p)) for p in patterns]
    shared, rests = parted([oracle.tokenizer.encode(f" {word(row['root'], p)}") for p in patterns])
    base, source = (text + shared for text in prompts)
    assert len(base) != len(source)
    ending = list(range(-len(parted([base[::-1], source[::-1]])[0]), 0))
    theirs = oracle.patch(source, base, ending, ending)[:, 0, [rest[0] for rest in rests]]
    assert np.abs(scores.of("differing into base", [item], LAYERS, 2) - theirs).max() < 0.005


@pytest.mark.parametrize("across", [False, True])
def test_a_slot_patch_equals_hooks_for_letters_of_two_tokens(made, across):
    bundle, scores, oracle = made
    item, row = first(bundle, "slot")
    (a, b), ours = row["group"].split("+"), row["pattern"]
    pattern = (TEMPLATES.keys() - {ours}).pop() if across else ours
    letters = a + b + row["foreign_letter"]
    assert len(set(letters)) == 7
    texts = [
        f"{prompt(a, ours)} {word(a[0] + row['foreign_letter'] + a[2], ours, 3)}",
        f"{prompt(b, pattern)} {word(b, pattern, 2)}",
    ]
    (base, rests), (source, _) = (
        parted([oracle.tokenizer.encode(text + letter) for letter in letters]) for text in texts
    )
    assert max(map(len, rests)) > 1
    theirs = []
    for rest in rests:
        places = list(range(-len(rest), 0))
        patched = oracle.patch(base + rest[:-1], source + rest[:-1], places, places, last=len(rest))
        theirs.append(patched[:, places, rest].sum(axis=1))
    run = "slot 3 from 2" + " across" * across + " with foreign 2"
    ours = scores.of(run, [item], LAYERS[:-1], 7)[0].T
    assert np.abs(ours - np.array(theirs)[:, :-1]).max() < 0.005


def test_an_erasure_equals_hooks_with_the_packages_eraser(made):
    bundle, scores, oracle = made
    (item, row), frame, layer = first(bundle, "erasure"), bundle.to_frame(), 1
    train = ((frame.kind == "stimulus") & (frame.split == "train")).to_numpy()
    labels = torch.tensor(frame.radical2[train].str.get_dummies().to_numpy())
    eraser = LeaceEraser.fit(
        torch.tensor(bundle.states(layer)[train]).double(), labels, svd_tol=1e-6
    )
    asked, answer = (
        oracle.tokenizer.encode(text) for text in (row["prompt"], f" {row['surface']}")
    )

    def erase(site, at, states):
        if (site, at) == ("mlp", layer):
            states[:, len(asked) - 1] = eraser(states[:, len(asked) - 1].double())

    intact, erased = (
        oracle.run(asked + answer[:-1], hook, last=len(answer))[0, range(len(answer)), answer].sum()
        for hook in (lambda *_: None, erase)
    )
    layers = scores.layers("erase radical2")
    assert layers == [0, 1, 2]
    ours = scores.of("erase radical2", [item], layers, 2)[0, layers.index(layer), 0]
    loss = scores.of("base", [item], [-1], 2)[0, 0, 0] - ours
    assert loss == pytest.approx(intact - erased, rel=0.1, abs=0.002)
    assert abs(intact - erased) > 0.01


@pytest.mark.parametrize("items", [20, 600])
def test_the_eraser_equals_concept_erasures_with_few_or_many_items(items):
    rng = np.random.default_rng(0)
    labels = np.arange(items + 50) % 5
    X = (rng.normal(size=(len(labels), 40)) + np.eye(40)[labels]) @ rng.normal(size=(40, 40)) + 3
    eraser = EraserFitter(X[:items]).fit(labels[:items])
    theirs = LeaceEraser.fit(torch.tensor(X[:items]), torch.eye(5)[labels[:items]])
    assert eraser.rank == 4
    assert np.allclose(eraser(X), theirs(torch.tensor(X)), atol=1e-5)
    for states, spread in [(X, lambda s: s > 1), (eraser(X), lambda s: s < 1e-9)]:
        means = [states[:items][labels[:items] == label].mean(axis=0) for label in range(5)]
        assert spread(np.ptp(means, axis=0).max())


def test_an_eraser_leaves_in_what_follows_from_the_labels_that_it_keeps():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=300)
    kept = labels // 2
    X = np.column_stack([kept, np.eye(4)[labels] + rng.normal(size=(300, 4))])
    fitter = EraserFitter(X)
    assert np.ptp(fitter.fit(labels)(X)[:, 0] - kept) > 0.5
    erased = fitter.fit(labels, [kept])(X)
    assert np.allclose(erased[:, 0], kept)
    assert np.allclose(*(erased[labels == label].mean(axis=0) for label in (0, 1)))


def test_shards_with_and_without_erasures_give_the_same_bundle(tiny, tmp_path, made):
    options = {"model": tiny("qwen3")[1], "study": STUDY, "trials": 4, "threads": 1}
    for index in (1, 2):
        patch_nonce(tmp_path, shard=f"{index}/2", **options)
    (merged,) = merge_shards([tmp_path], tmp_path / "merged.h5")
    assert load_bundle(merged).digest == made[0].digest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 40}, "Ask for more roots with --nonce"),
        ({"trials": 4, "erase_at": 4}, "the layers are 0 to 3"),
        ({"trials": 4, "erase_at": 3}, "reaches only the word's first token"),
        ({"study": STUDY | {"patterns": "fa3ala"}}, "at least two patterns"),
    ],
)
def test_a_design_that_cant_work_is_refused(tiny, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        patch_nonce(tmp_path / "x.h5", model=tiny("qwen3")[1], **{"study": STUDY} | options)
