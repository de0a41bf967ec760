"""`wazn patch` on masked models: its scores against transformers' hooks, and its refusals."""

import numpy as np
import pytest
import torch

import wazn
from tests.builder.test_patching import write_pairs
from tests.patching_oracle import HookedEncoder
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import UNPATCHED, Scores

pytestmark = pytest.mark.usefixtures("sound_models")

PAIRS = [
    ("The word كتب is [MASK] here", "The word سأل is [MASK] here", "is", "here"),
    ("The [MASK] is كتب here", "The [MASK] is استخرجوا 2027 here", "كتاب", "مكتوب الكتاب"),
    ("The word [MASK] is here", "The كتب word <mask> is سأل here", "word", "كتب"),
]


def pieces(oracle, prompt, answer):
    """The tokens before the answer, its own, and those after it."""
    encode = oracle.tokenizer.encode
    left = prompt.replace("<mask>", "[MASK]").partition(" [MASK]")
    start, end = (len(encode(text)) - 1 for text in (left[0], f"{left[0]} {answer}"))
    ids = encode(f"{left[0]} {answer}{left[2]}")
    return ids[:start], ids[start:end], ids[end:]


def with_the_donors_difference(ours, theirs, host, donor):
    """States [layer, token, width] of two runs of tokens, where what they share is the host's."""
    shortest = min(len(ours), len(theirs))
    start = next((i for i in range(shortest) if ours[i] != theirs[i]), shortest)
    end = next((i for i in range(shortest - start) if ours[~i] != theirs[~i]), shortest - start)
    parts = host[:, :start], donor[:, start : len(theirs) - end], host[:, len(ours) - end :]
    return torch.cat(parts, 1)


def expected(oracle, host, donor, answer):
    """Span → the answer's log-probability after each layer, its tokens unmasked one by one."""
    ours, theirs = (pieces(oracle, prompt, answer) for prompt in (host, donor))
    totals = dict.fromkeys([None, "differing", "mask"], 0)
    for step, token in enumerate(ours[1]):
        middle = ours[1][:step] + [oracle.tokenizer.mask_token_id] * (len(ours[1]) - step)
        own, given = (
            oracle.states(left + middle + right).split([len(left), len(middle), len(right)], 1)
            for left, _, right in (ours, theirs)
        )
        before, after = (
            with_the_donors_difference(ours[i], theirs[i], own[i], given[i]) for i in (0, 2)
        )
        patched = own, (before, own[1], after), (own[0], given[1], own[2])
        for span, parts in zip(totals, patched, strict=True):
            place = parts[0].shape[1] + step
            totals[span] += oracle.going_on(torch.cat(parts, 1), place)[:, token]
    return totals


def worst_error(path, oracle, pairs):
    errors, moved = [], []
    with wazn.load_bundle(path, verify=True) as bundle:
        scores = Scores(bundle)
        for item, (base, source, *answers) in enumerate(pairs):
            for host, prompts in {"base": (base, source), "source": (source, base)}.items():
                first, second = (expected(oracle, *prompts, answer) for answer in answers)
                for span in first:
                    run = f"{span} into {host}" if span else host
                    layers = range(bundle.layers) if span else [UNPATCHED]
                    ours = np.diff(scores.of(run, [item], layers, 2))[0, :, 0]
                    errors.append(np.abs(ours - (second[span] - first[span])).max())
                    moved.append(np.ptp(ours))
    assert max(moved) > 10 * max(errors), "the patches must matter, or agreeing shows nothing"
    return max(errors)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "modernbert"])
def test_patches_equal_hooks_for_unequal_spans_and_long_answers(tiny, tmp_path, kind):
    folder = tiny(kind)[0]
    path = wazn.patch_pairs(
        write_pairs(tmp_path, PAIRS), tmp_path / "x.h5", model=folder, threads=1
    )
    assert worst_error(path, HookedEncoder(folder), PAIRS) < 0.005


@pytest.mark.real
@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-multilingual-cased", "FacebookAI/xlm-roberta-base"]
)
def test_patches_equal_hooks_on_real_models(tmp_path, name):
    pairs = [("عن [MASK] المعلم", "عن [MASK] المعلمة", "هذا", "هذه")]
    path = wazn.patch_pairs(write_pairs(tmp_path, pairs), tmp_path / "x.h5", model=name, threads=1)
    assert worst_error(path, HookedEncoder(name), pairs) < 0.02


@pytest.fixture(scope="module")
def untrained(tiny, tmp_path_factory):
    """A bundle of directions, from a model with random weights."""
    folder, letters = tmp_path_factory.mktemp("untrained"), "كتبسلمرخج"
    stems = ["".join(np.random.default_rng(n).choice(list(letters), 3 + n % 3)) for n in range(20)]
    pairs = [(f"The [MASK] {s} is", f"The [MASK] {s}وا is", "is", "here") for s in stems]
    options = {"model": tiny("bert")[0], "direction": True, "threads": 1}
    return wazn.patch_pairs(write_pairs(folder, pairs), folder / "x.h5", **options)


def test_a_swapped_component_equals_hooks(tiny, untrained):
    oracle, bundle = HookedEncoder(tiny("bert")[0]), wazn.load_bundle(untrained)
    frame = bundle.to_frame().query("kind == 'pairs'")
    states = {
        side: [oracle.states(oracle.tokenizer.encode(text)) for text in frame[side]]
        for side in ("base", "source")
    }
    place = oracle.tokenizer.encode(frame.base[0]).index(oracle.tokenizer.mask_token_id)
    word = slice(place + 1, -2)
    base, source = (torch.stack([s[:, word].mean(1) for s in side]) for side in states.values())
    mean = (source - base)[(frame.split == "train").to_list()].mean(0)
    direction, item = mean / mean.norm(dim=1, keepdim=True), frame.split.to_list().index("test")
    component = ((source - base)[item] * direction).sum(1, keepdim=True) * direction
    answers, layers = (
        oracle.tokenizer.convert_tokens_to_ids(["is", "here"]),
        range(bundle.layers - 1),
    )
    for host, sign in {"base": 1, "source": -1}.items():
        edited = states[host][item].clone()
        edited[:, word] += sign * component[:, None]
        theirs = np.diff(oracle.going_on(edited, place)[:, answers])[:, 0]
        ours = np.diff(Scores(bundle).of(f"mean into {host}", [item], layers, 2))[0, :, 0]
        assert np.abs(ours - theirs[:-1]).max() < 0.002
        assert abs(theirs[0] - theirs[-1]) > 0.01


def test_an_untrained_model_gets_no_direction(untrained):
    assert [c.verdict for c in wazn.run_audit(untrained).patching_tests] == ["untestable"] * 2


@pytest.mark.parametrize(
    ("kind", "pair", "message"),
    [
        ("bert", ("a b", "a c", "d", "e"), "line 1: .* both prompts need"),
        ("bert", ("a [MASK]", "c [MASK] [MASK]", "d", "e"), "1 times, and source 2"),
        ("bert", ("is [MASK]", "The [MASK]", "\u2603", "is"), "an answer is unknown"),
        ("bert", ("is " * 600 + "[MASK]", "The [MASK]", "word", "is"), "too long"),
        ("qwen3", ("a [MASK] b", "c [MASK] b", "d", "e"), "is a decoder"),
    ],
)
def test_prompts_that_dont_suit_the_model_are_refused(tiny, tmp_path, kind, pair, message):
    with pytest.raises(InputError, match=message):
        wazn.patch_pairs(write_pairs(tmp_path, [pair]), tmp_path / "x.h5", model=tiny(kind)[0])
    assert not list(tmp_path.glob("*x.h5*"))


def test_an_encoder_that_goes_wrong_after_a_skipped_block_is_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("wazn.builder.llama.native.tensor_write", lambda *_: None)
    with pytest.raises(InputError, match="patching a prompt with its own states moves"):
        wazn.patch_pairs(write_pairs(tmp_path, PAIRS), tmp_path / "x.h5", model=tiny("bert")[0])
