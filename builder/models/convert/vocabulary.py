"""Carry a tokenizer's vocabulary and rules over to GGUF."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType
from tokenizers import Tokenizer

from wazn.builder.llama.tokenizer import NFC_KEY
from wazn.builder.models.convert.record import Config, UnsupportedError
from wazn.builder.models.files import TOKENIZER_CONFIG, read_settings
from wazn.packages.tables.files import read_text

SPACE = "\u2581"
"""How SentencePiece writes a space, and how llama.cpp marks the first piece of a word."""

Spec = dict[str, Any]
"""A tokenizer.json."""


@dataclass(frozen=True)
class _Entries:
    """The text and the kind of the token for each row of the embeddings."""

    texts: list[str]
    kinds: list[TokenType]

    def retire(self, index: int) -> None:
        """Leave a row without a token that any text can reach."""
        self.texts[index], self.kinds[index] = f"[PAD{index}]", TokenType.UNUSED


def add_vocabulary(
    folder: Path, config: Config, tokenizer: Tokenizer, writer: gguf.GGUFWriter
) -> None:
    """Add a WordPiece, Unigram, byte-level BPE or SentencePiece BPE vocabulary to `writer`."""
    spec = json.loads(tokenizer.to_str())
    model, entries = spec["model"], _entries(spec, tokenizer, config["vocab_size"])
    if model["type"] == "WordPiece":
        _add_wordpiece(spec, entries, writer)
    elif model["type"] == "Unigram" and not model["byte_fallback"]:
        _add_unigram(spec, entries, writer)
    elif model["type"] == "BPE" and model["byte_fallback"]:
        _add_sentencepiece(spec, tokenizer, entries, writer)
    elif model["type"] == "BPE" and _step(spec["pre_tokenizer"], "ByteLevel"):
        _add_merges(spec, _splitting_rule(spec), writer)
    else:
        raise UnsupportedError(f"llama.cpp has nothing like its {model['type']} tokenizer")
    _retire_duplicates(entries)
    writer.add_token_list(entries.texts)
    writer.add_token_types(entries.kinds)
    unknown = tokenizer.token_to_id(model.get("unk_token") or "")
    if (unknown := model.get("unk_id", unknown)) is not None:
        writer.add_unk_token_id(unknown)
    _add_framing(config, tokenizer, writer)
    file, options = folder / "chat_template.jinja", read_settings(folder / TOKENIZER_CONFIG)
    if template := read_text(file) if file.is_file() else options.get("chat_template"):
        writer.add_chat_template(template)


def _entries(spec: Spec, tokenizer: Tokenizer, size: int) -> _Entries:
    entries = _Entries([f"[PAD{index}]" for index in range(size)], [TokenType.UNUSED] * size)
    added = {
        token["id"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in spec["added_tokens"]
    }
    for text, index in tokenizer.get_vocab().items():
        if index < size:
            entries.texts[index], entries.kinds[index] = text, added.get(index, TokenType.NORMAL)
        elif added.get(index) != TokenType.CONTROL:  # such as the image token of a text-only Gemma
            raise UnsupportedError("it has more tokens than embeddings")
    return entries


def _retire_duplicates(entries: _Entries) -> None:
    """llama.cpp aborts on two tokens of one text. An added token is matched first, so it stays."""
    precedence = {TokenType.NORMAL: 1, TokenType.UNUSED: 2}
    taken: set[str] = set()
    for index in sorted(
        range(len(entries.kinds)), key=lambda i: precedence.get(entries.kinds[i], 0)
    ):
        if entries.texts[index] in taken:
            entries.retire(index)
        while entries.texts[index] in taken:
            entries.texts[index] += "]"
        taken.add(entries.texts[index])


def _add_wordpiece(spec: Spec, entries: _Entries, writer: gguf.GGUFWriter) -> None:
    # WordPiece marks a word's later pieces, and llama.cpp its first.
    for index, (text, kind) in enumerate(zip(entries.texts, entries.kinds, strict=True)):
        if kind == TokenType.NORMAL and text.startswith(f"##{SPACE}"):
            entries.retire(index)  # llama.cpp would take it for the first piece of other words
        elif kind == TokenType.NORMAL:
            entries.texts[index] = text[2:] if text.startswith("##") else SPACE + text
    normalizer = spec["normalizer"] or {}
    lowercase, strip = normalizer.get("lowercase", False), normalizer.get("strip_accents")
    writer.add_tokenizer_model("bert")
    # Without these two keys, llama.cpp lower-cases and strips accents.
    writer.add_bool("tokenizer.ggml.normalizer.lowercase", lowercase)
    writer.add_bool(
        "tokenizer.ggml.normalizer.strip_accents", lowercase if strip is None else strip
    )


def _add_unigram(spec: Spec, entries: _Entries, writer: gguf.GGUFWriter) -> None:
    scores = [score for _, score in spec["model"]["vocab"]]
    scores += [0] * (len(entries.kinds) - len(scores))
    entries.kinds[spec["model"]["unk_id"]] = TokenType.UNKNOWN
    writer.add_tokenizer_model("t5")
    # llama.cpp would match the text of an unused row too, if it scored well.
    writer.add_token_scores(
        [
            -1e9 if kind == TokenType.UNUSED else float(score)
            for score, kind in zip(scores, entries.kinds, strict=False)
        ]
    )
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    if normalizer := _step(spec["normalizer"], "Precompiled"):
        writer.add_precompiled_charsmap(base64.b64decode(normalizer["precompiled_charsmap"]))


def _add_sentencepiece(
    spec: Spec, tokenizer: Tokenizer, entries: _Entries, writer: gguf.GGUFWriter
) -> None:
    merges = spec["model"]["merges"]
    for byte in range(256):
        # Gemma 2 has no byte token for the tab, which is a token of its own.
        if (index := tokenizer.token_to_id(f"<0x{byte:02X}>")) is not None:
            entries.kinds[index] = TokenType.BYTE
        elif byte >= 128 or tokenizer.token_to_id(chr(byte)) is None:
            raise UnsupportedError(f"its tokenizer has no token for the byte {byte}")
    if writer.arch == "modern-bert" and _step(spec["pre_tokenizer"], "Metaspace").get("split"):
        _add_merges(spec, "mmbert", writer)
        return
    # llama.cpp merges the pair whose result scores highest, so earlier merges score higher.
    ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
    first = tokenizer.encode("a", add_special_tokens=False).tokens[0]
    writer.add_tokenizer_model("llama")
    writer.add_token_scores([-float(ranks.get(text, len(merges))) for text in entries.texts])
    writer.add_add_space_prefix(first.startswith(SPACE))


def _add_merges(spec: Spec, splitting_rule: str, writer: gguf.GGUFWriter) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting_rule)
    writer.add_token_merges([" ".join(pair) for pair in spec["model"]["merges"]])
    writer.add_bool(NFC_KEY, bool(_step(spec["normalizer"], "NFC")))


def _splitting_rule(spec: Spec) -> str:
    """llama.cpp's name for the rule that cuts a text into words, told by marks in its pattern."""
    rule = json.dumps(spec["pre_tokenizer"])
    marks = {
        r"\\p{N}{1,3}": "llama-bpe",
        r"\\p{Lu}": "tekken",
        r"|\\p{N}|": "qwen2",
        '"Digits"': "smollm",
    }
    return next((name for mark, name in marks.items() if mark in rule), "gpt-2")


def _step(stage: Spec | None, kind: str) -> Spec:
    """The step of this kind in a normaliser or pre-tokenizer; empty if it has none."""
    if not stage or stage["type"] == kind:
        return stage or {}
    steps = stage.get("normalizers") or stage.get("pretokenizers") or []
    return next(filter(None, (_step(step, kind) for step in steps)), {})


def _add_framing(config: Config, tokenizer: Tokenizer, writer: gguf.GGUFWriter) -> None:
    """The tokens that the tokenizer puts around a text, seen by trying it."""
    encoding = tokenizer.encode("a")
    opens, closes = bool(encoding.special_tokens_mask[0]), bool(encoding.special_tokens_mask[-1])
    writer.add_add_bos_token(opens)
    writer.add_add_eos_token(closes)
    bos = encoding.ids[0] if opens else config.get("bos_token_id")
    eos = encoding.ids[-1] if closes else config.get("eos_token_id")
    if bos is not None:
        writer.add_bos_token_id(bos)
    if eos is not None:
        writer.add_eos_token_id(eos[-1] if isinstance(eos, list) else eos)
    if writer.arch in ("bert", "modern-bert"):
        writer.add_sep_token_id(encoding.ids[-1])
