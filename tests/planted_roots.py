"""Planted models that answer the prompts of `wazn patch nonce`, soundly or as impostors.

A prompt ends in `Root: a-b-c`, a line break and `Word:`, so each letter's place is known by its
distance from the R or the W. In every pattern, one vowel of its own comes before each radical.
"""

from tests.planted_models import ONE, Circuit
from wazn.lexicon.nonce import SOUND

FATHA, DAMMA, KASRA = VOWELS = "\u064e\u064f\u0650"
STARTS = {"ا": "م", "و": "م", "ة": "ي", "ى": "", "ء": ""}
"""Each pattern's last letter, which tells it from the others, and the letter before its root."""

_ROOT_AFTER_R, _WORD_AFTER_W, _FINAL_AFTER_W = (6, 8, 10), (8, 10, 12), 4
_ROOT_BEFORE_FINAL, _PATTERN_BEFORE_FINAL, _ROOT_BEFORE_VOWEL = (10, 8, 6), 18, 13


def study(folder):
    """The options of `wazn patch nonce` for these models."""
    rows = [
        f"p{number}\t{start and start + FATHA}1{DAMMA}2{KASRA}3{last}\n"
        for number, (last, start) in enumerate(STARTS.items())
    ]
    (table := folder / "patterns.tsv").write_text("name\ttemplate_ar\n" + "".join(rows), "utf-8")
    return {"nonce": 110, "real": 0, "patterns": table, "shots": 0}


def word_builder(folder, slots, pattern):
    """Layer 0 gives the final token the radicals and the pattern, and layer 2 writes the word.

    `slots` is how a radical is found:
    - "root": the last token says which slot is next, and its letter is taken from the root.
    - "word": the same, but from the word so far if it has that slot. This is a copy.
    - "letter": layer 0 fetches the letter, and no later layer knows of a slot.

    `pattern` is what becomes of the pattern at the final token. Its radicals are never used.
    - "used": the word's last letter is chosen by it.
    - "first letter": it only chooses the first letter.
    - "read later": so it does, and that letter's feature chooses the last letter.
    """
    circuit = Circuit()
    for character in [*SOUND, *STARTS, *VOWELS, *"RW"]:
        circuit.embed(character, character)
    _mark_places(circuit)
    _gather_at_the_final_token(circuit)
    if slots == "letter":
        _fetch_radicals_at_once(circuit)
    else:
        _write_radicals(circuit, copying=slots == "word")
    for letter in SOUND:
        circuit.read_out(f"write {letter}", letter, 5)
    _write_the_pattern(circuit, pattern)
    return circuit.save(folder)


def _mark_places(circuit):
    marks = {distance: [] for distance in (*_ROOT_AFTER_R, *_WORD_AFTER_W, _FINAL_AFTER_W)}
    for slot in range(3):
        marks[_ROOT_AFTER_R[slot]].append(("R", f"root {slot}"))
        marks[_WORD_AFTER_W[slot]].append(("W", f"written {slot}"))
    marks[_FINAL_AFTER_W].append(("W", "final"))
    for slot, distance in enumerate(_ROOT_BEFORE_FINAL):
        marks[distance] += [(letter, f"{letter} as radical {slot}") for letter in SOUND]
    for distance, moves in marks.items():
        circuit.look_back(0, distance, moves)


def _gather_at_the_final_token(circuit):
    moves = [(last, f"pattern {last}") for last in STARTS]
    moves += [(last, f"starts with {start}") for last, start in STARTS.items() if start]
    circuit.look_back(0, _PATTERN_BEFORE_FINAL, moves)


def _write_radicals(circuit, copying):
    matches = [(vowel, f"root {slot}", 12) for slot, vowel in enumerate(VOWELS)]
    if copying:
        matches += [(vowel, f"written {slot}", 24) for slot, vowel in enumerate(VOWELS)]
    circuit.look_for(2, matches, [(letter, f"write {letter}") for letter in SOUND])


def _fetch_radicals_at_once(circuit):
    """In a word with a letter before its root, each radical is as far from its vowel."""
    circuit.look_back(0, _ROOT_BEFORE_VOWEL, [(letter, f"write {letter}") for letter in SOUND])


def _write_the_pattern(circuit, use):
    # The space is a token of its own, so the first letter too is chosen by looking back.
    first = [(f"starts with {start}", f"begin {start}") for start in "مي"]
    circuit.embed(" ", "space")
    circuit.embed("P", "elsewhere")
    only_spaces = [("space", "final", 24), (ONE, "elsewhere", 12)]
    circuit.look_for(2, only_spaces, first)
    for start in "مي":
        circuit.read_out(f"begin {start}", start, 8)
    read = {
        "used": [(f"pattern {last}", f"end {last}") for last in STARTS],
        "first letter": [],
        "read later": [
            (f"starts with {start}", f"end {last}") for last, start in STARTS.items() if start
        ],
    }
    circuit.look_for(2, [(ONE, "final", 12)], read[use])
    for last in STARTS:
        circuit.read_out(f"end {last}", last, 3)
