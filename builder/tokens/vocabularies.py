"""A model's tokenizer without its weights, from a GGUF, a folder or the hub."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gguf.vocab import bytes_to_unicode

from wazn.builder.capture.trial import try_vocabulary
from wazn.builder.llama.model import open_model
from wazn.builder.models.convert.record import UnsupportedError
from wazn.builder.models.convert.tokenizer import check_casing, load_tokenizer
from wazn.builder.models.header import Header
from wazn.builder.tokens.fetching import find_vocabulary
from wazn.builder.tokens.spans import UNKNOWN
from wazn.packages.errors import InputError

_WORD_BEFORE = "a"


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer: a text's ids, with none added around it, and the bytes that an id spells."""

    name: str
    encode: Callable[[str], Sequence[int]]
    spell: Callable[[int], bytes]

    def pieces(self, word: str) -> list[bytes]:
        """What each token of a word spells, where the word follows a space in running text.

        Some tokenizers add a space at the start of a text, so the word is put after another.
        """
        before, both = self.encode(_WORD_BEFORE), self.encode(f"{_WORD_BEFORE} {word}")
        ids = both[len(before) :] if both[: len(before)] == before else self.encode(f" {word}")
        return list(map(self.spell, ids))


@contextmanager
def open_vocabulary(model: str) -> Iterator[Vocabulary]:
    """A GGUF is read by llama.cpp, and any other model by the `tokenizers` library."""
    name, found = find_vocabulary(model)
    if isinstance(found, Path):
        yield _of_folder(name, found)
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "tokenizer.gguf")
        path.write_bytes(Header(found.settings, ()).to_bytes())
        try_vocabulary(path, name)
        with gguf_vocabulary(path, name) as vocabulary:
            yield vocabulary


@contextmanager
def gguf_vocabulary(path: Path, name: str) -> Iterator[Vocabulary]:
    """The tokenizer of a GGUF that is known to load."""
    with open_model(path, vocabulary_only=True) as model:
        tokenizer = model.tokenizer
        yield Vocabulary(
            name,
            lambda text: tokenizer.encode(text, framed=False),
            lambda token: UNKNOWN if token == tokenizer.unknown else tokenizer.piece(token),
        )


def _of_folder(name: str, folder: Path) -> Vocabulary:
    check_casing(folder, name)
    try:
        tokenizer = load_tokenizer(folder)
    except UnsupportedError as error:
        raise InputError(f"Can't read the tokenizer of {name}: {error}.") from error
    spec = json.loads(tokenizer.to_str())
    model = spec["model"]
    unknown = model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))
    is_byte_level = '"ByteLevel"' in json.dumps([spec["pre_tokenizer"], spec["normalizer"]])
    byte_of = {sign: bytes([byte]) for byte, sign in bytes_to_unicode().items()}

    def spell(token: int) -> bytes:
        if token == unknown:
            return UNKNOWN
        text = tokenizer.id_to_token(token) or ""
        text = text.removesuffix(model.get("end_of_word_suffix") or "")
        text = text.removeprefix(model.get("continuing_subword_prefix") or "")
        if is_byte_level and set(text) <= byte_of.keys():  # an added token is plain text
            return b"".join(map(byte_of.__getitem__, text))
        if byte := re.fullmatch("<0x([0-9A-F]{2})>", text):
            return bytes.fromhex(byte[1])
        return text.replace("\u2581", " ").encode()

    return Vocabulary(
        name, lambda text: tokenizer.encode(text, add_special_tokens=False).ids, spell
    )
