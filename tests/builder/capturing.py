"""Build a few words, and compare their states with an oracle's."""

import h5py
import numpy as np

from tests import synthetic, tiny_models
from wazn.builder.build import build_bundle
from wazn.builder.data.user_data import Reading
from wazn.builder.recipes import load_recipe
from wazn.packages.bundle import Position, load_bundle

PROMPT = "Read the Arabic word: {surface} and stop."


def capture(
    folder, model, words=tiny_models.WORDS, prompt=PROMPT, positions=tuple(Position), bos=None
):
    """`words` may map each word to its part of speech."""
    folder.mkdir(exist_ok=True)
    labels = {word: {"pos": words[word]} if isinstance(words, dict) else {} for word in words}
    rows = [{"surface": word, "split": "train", **labels[word]} for word in words]
    return build_bundle(
        load_recipe("pos").changed({"bos": bos}),
        folder / "x.h5",
        model=model,
        data=synthetic.write_jsonl(folder / "words.jsonl", rows),
        prompt=prompt,
        positions=positions,
        reading=Reading(fill=False),
        threads=1,
    )


def item_states(path, view):
    with h5py.File(path) as file:
        return file["states"][view][()][:, file["items/row"][()]]


def relative_error(ours, theirs):
    return (np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)).max()


def worst_error(path, oracle, before=()):
    """Over every item, position, site and layer. The ids and the spans must be the same."""
    errors = []
    with load_bundle(path) as bundle:
        stored = {view: bundle.array(f"states/{view}") for view in bundle.views}
        ids, offsets, spans = (bundle.array(f"tokens/{n}") for n in ("ids", "offsets", "span"))
    for word, prompt, row in zip(
        bundle.items["surface"], bundle.items["prompt"], bundle.rows, strict=True
    ):
        start = prompt.index(word)
        their_ids, span, states = oracle.run(prompt, start, start + len(word), before)
        assert ids[offsets[row] : offsets[row + 1]].tolist() == their_ids
        assert spans[row].tolist() == span
        assert {v: s.shape for v, s in states.items()} == {
            v: s[:, row].shape for v, s in stored.items()
        }
        errors += [relative_error(stored[view][:, row], states[view]) for view in states]
    return max(errors)
