"""`wazn pairs` beside a script on conllu and camel-tools, as a command and from Python.

The larger treebank is ten numbered copies of the smaller. Both sides remember a word's forms, so
both would take longer on 1,500 different sentences.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from uuid import uuid4

import conllu

from benchmarks import pairs_peer
from benchmarks.harness import SCRATCH, call, command, header, in_turns, row, shared
from wazn.builder.pairs.command import make_pairs
from wazn.lexicon.camel import open_camel

ROUNDS = 2


def numbered_copies(treebank: Path, copies: int) -> Path:
    blocks = []
    for copy in range(copies):
        for sentence in conllu.parse(treebank.read_text("utf-8")):
            sentence.metadata["sent_id"] += f"-{copy}"
            sentence.metadata["text"] += f" {copy}"
            number = {"id": len(sentence) + 1, "form": str(copy), "upos": "NUM", "deprel": "dep"}
            sentence.append(dict.fromkeys(sentence[0]) | number | {"head": 1})
            blocks.append(sentence.serialize())
    (path := SCRATCH / "copies.conllu").write_text("".join(blocks), "utf-8")
    return path


def timed(make: Callable[[Path], float]) -> tuple[float, int]:
    """The seconds, and the pairs that were written."""
    output = SCRATCH / f"{uuid4()}.tsv"
    return make(output), len(output.read_text("utf-8").splitlines()) - 1


def compare(sentences: int, treebank: Path) -> None:
    ways = {
        "command": (
            lambda to: command("wazn", "pairs", treebank, "-o", to).seconds,
            lambda to: command(sys.executable, pairs_peer.__file__, treebank, to).seconds,
        ),
        "Python": (
            partial(call, make_pairs, treebank),
            partial(call, pairs_peer.write_pairs, treebank),
        ),
    }
    for way, (ours, theirs) in ways.items():
        best = in_turns({"wazn": partial(timed, ours), "peer": partial(timed, theirs)}, ROUNDS)
        (seconds, pairs), (peer_seconds, peer_pairs) = best["wazn"], best["peer"]
        row(sentences, way, seconds, peer_seconds, peer_seconds / seconds, pairs, peer_pairs)


def main() -> None:
    treebank = shared("ar_pud-150.conllu")
    print(f"Each time includes loading the lexicon, which alone takes {call(open_camel):.1f} s.")
    header("Sentences", "As", "wazn (s)", "Script (s)", "Speed-up", "wazn's pairs", "Script's")
    compare(150, treebank)
    compare(1_500, numbered_copies(treebank, 10))


if __name__ == "__main__":
    main()
