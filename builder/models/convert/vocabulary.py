"""Carry a tokenizer over to GGUF, and check that llama.cpp then reads Arabic as it does."""

import json
from pathlib import Path
from typing import Any

import gguf
from tokenizers import BertWordPieceTokenizer, Tokenizer

from wazn.builder.capture.model import open_model
from wazn.builder.capture.tokenizer import NFC_KEY
from wazn.builder.models.convert.checkpoint import Checkpoint
from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_text

_SAMPLES = (
    "كتب",
    "الكلمة: استخرجوا",
    "مُعَلِّمَةٌ سَأَلَتْ آلافَ الطُّلَّابِ",
    "Root: ك.ت.ب\nPattern: maf3ūl, 1416 words. It's here",
)
_Kind = gguf.TokenType


def load_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """The tokenizer as transformers would set it up, reading special tokens as text."""
    folder, options = checkpoint.folder, checkpoint.settings("tokenizer_config.json")
    try:
        if (folder / "tokenizer.json").is_file():
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        else:
            tokenizer = Tokenizer.from_str(
                BertWordPieceTokenizer(str(folder / "vocab.txt")).to_str()
            )
    except Exception as error:  # the only type that the library raises
        raise InputError(f"The tokenizer in {folder} is damaged: {error}.") from error
    if hasattr(tokenizer.normalizer, "strip_accents"):
        normalizer = tokenizer.normalizer
        normalizer.lowercase = options.get("do_lower_case", normalizer.lowercase)
        normalizer.strip_accents = options.get("strip_accents", normalizer.strip_accents)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return tokenizer


def add_vocabulary(checkpoint: Checkpoint, tokenizer: Tokenizer, writer: gguf.GGUFWriter) -> None:
    """Add a WordPiece, byte-level BPE or SentencePiece BPE vocabulary to `writer`."""
    spec = json.loads(tokenizer.to_str())
    model, size = spec["model"], checkpoint.config["vocab_size"]
    if max(tokenizer.get_vocab().values()) >= size:
        raise InputError(f"Can't convert {checkpoint.name}: it has more tokens than embeddings.")
    tokens, kinds = [f"[PAD{i}]" for i in range(size)], [_Kind.UNUSED] * size
    for text, index in tokenizer.get_vocab().items():
        tokens[index], kinds[index] = text, _Kind.NORMAL
    for added in spec["added_tokens"]:
        kinds[added["id"]] = _Kind.CONTROL if added["special"] else _Kind.USER_DEFINED
    if model["type"] == "WordPiece":
        _add_wordpiece(spec, tokens, kinds, writer)
    elif model["type"] == "BPE" and model["byte_fallback"]:
        _add_sentencepiece(tokenizer, model, tokens, kinds, writer)
    elif model["type"] == "BPE" and '"ByteLevel"' in json.dumps(spec["pre_tokenizer"]):
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_pre_tokenizer(spec))
        writer.add_token_merges([" ".join(pair) for pair in model["merges"]])
        writer.add_bool(NFC_KEY, '"NFC"' in json.dumps(spec["normalizer"]))
    else:
        raise InputError(f"Can't convert {checkpoint.name}'s {model['type']} tokenizer.")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    if (unknown := model["vocab"].get(model.get("unk_token"))) is not None:
        writer.add_unk_token_id(unknown)
    _add_framing(checkpoint, tokenizer, writer)


def _add_wordpiece(
    spec: dict[str, Any], tokens: list[str], kinds: list[_Kind], writer: gguf.GGUFWriter
) -> None:
    # WordPiece marks a word's later pieces, and llama.cpp its first.
    for index, (text, kind) in enumerate(zip(tokens, kinds, strict=True)):
        if kind == _Kind.NORMAL:
            tokens[index] = text[2:] if text.startswith("##") else f"\u2581{text}"
    normalizer = spec["normalizer"] or {}
    lowercase, strip = normalizer.get("lowercase", False), normalizer.get("strip_accents")
    writer.add_tokenizer_model("bert")
    writer.add_bool("tokenizer.ggml.normalizer.lowercase", lowercase)
    writer.add_bool(
        "tokenizer.ggml.normalizer.strip_accents", lowercase if strip is None else strip
    )


def _add_sentencepiece(
    tokenizer: Tokenizer,
    model: dict[str, Any],
    tokens: list[str],
    kinds: list[_Kind],
    writer: gguf.GGUFWriter,
) -> None:
    # llama.cpp merges the pair whose result scores highest, so earlier merges score higher.
    ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(model["merges"])))}
    for byte in range(256):
        kinds[model["vocab"][f"<0x{byte:02X}>"]] = _Kind.BYTE
    first = tokenizer.encode("a", add_special_tokens=False).tokens[0]
    writer.add_tokenizer_model("llama")
    writer.add_token_scores([-float(ranks.get(text, len(model["merges"]))) for text in tokens])
    writer.add_add_space_prefix(first.startswith("\u2581"))


def _pre_tokenizer(spec: dict[str, Any]) -> str:
    """llama.cpp's name for the splitting rule, told by how the rule treats digits."""
    rule = json.dumps(spec["pre_tokenizer"])
    marks = {r"\\p{N}{1,3}": "llama-bpe", r"|\\p{N}|": "qwen2", '"Digits"': "smollm"}
    return next((name for mark, name in marks.items() if mark in rule), "gpt-2")


def _add_framing(checkpoint: Checkpoint, tokenizer: Tokenizer, writer: gguf.GGUFWriter) -> None:
    """The tokens that the tokenizer puts around a text, seen by trying it."""
    encoding = tokenizer.encode("a")
    opens, closes = bool(encoding.special_tokens_mask[0]), bool(encoding.special_tokens_mask[-1])
    writer.add_add_bos_token(opens)
    writer.add_add_eos_token(closes)
    bos = encoding.ids[0] if opens else checkpoint.config.get("bos_token_id")
    eos = encoding.ids[-1] if closes else checkpoint.config.get("eos_token_id")
    if bos is not None:
        writer.add_bos_token_id(bos)
    if eos is not None:
        writer.add_eos_token_id(eos[-1] if isinstance(eos, list) else eos)
    if checkpoint.architecture == "bert":
        writer.add_sep_token_id(encoding.ids[-1])
    file = checkpoint.folder / "chat_template.jinja"
    options = checkpoint.settings("tokenizer_config.json")
    if template := read_text(file) if file.is_file() else options.get("chat_template"):
        writer.add_chat_template(template)


def check_vocabulary(tokenizer: Tokenizer, converted: Path, name: str) -> None:
    """Refuse a conversion whose token ids differ from the original's on sample texts."""
    with open_model(converted, vocabulary_only=True) as model:
        for text in _SAMPLES:
            if list(model.tokenizer.encode(text)) != tokenizer.encode(text).ids:
                raise InputError(
                    f"Can't convert {name}: llama.cpp has no tokenizer that matches its own. "
                    f"They differ on {text!r}."
                )
