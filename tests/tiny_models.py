"""Small random-weight models, made by transformers, with tokenizers of the real kinds."""

import copy
import json
import re
import string
import struct

import gguf
import tokenizers
import torch
import transformers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests import synthetic

WORDS = [
    *("كتب", "كتاب", "الكتاب", "مكتوب", "استخرجوا", "سأل", "آمن", "مسؤول", "إلى", "شيء"),
    *("كَتَبَ", "مَكْتُوبٌ", "الطُّلَّابُ", "يُعَلِّمُونَ", "قَلَزَ"),
    "\u0639\u064e\u0644\u0651\u064e\u0645\u064e",  # shadda, then fatha: NFC swaps them
    "\u0639\u064e\u0644\u064e\u0651\u0645\u064e",
]
_CORPUS = [f"The word: {w} is here 2027." for w in WORDS * 3] + [
    " ".join(row["surface"] for row in synthetic.words(40))
]
_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_TEKKEN_SPLIT = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_GEMMA_SPECIALS = ["<pad>", "<eos>", "<bos>", "<unk>"]
_CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
}
# A short original context, so that scaling changes the states of short prompts.
_ROPE = {"factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
_LLAMA3_ROPE = {"rope_type": "llama3", "original_max_position_embeddings": 32, **_ROPE}


def _byte_level(specials, rule=_LLAMA3_SPLIT):
    tokenizer = tokenizers.Tokenizer(models.BPE(ignore_merges=bool(rule)))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not rule)
    if rule:
        split = pre_tokenizers.Split(tokenizers.Regex(rule), "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, tokenizer.pre_tokenizer])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, initial_alphabet=alphabet, special_tokens=specials, show_progress=False
    )
    tokenizer.train_from_iterator(_CORPUS, trainer)
    return tokenizer


def _framed(tokenizer, bos, eos, closes=False, **specials):
    """A tokenizer that starts each text with `bos`, and with `closes` ends it with `eos`."""
    marks = [(mark, tokenizer.token_to_id(mark)) for mark in ([bos, eos] if closes else [bos])]
    template = f"{bos} $A {eos}" if closes else f"{bos} $A"
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=marks)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=bos, eos_token=eos, **specials
    )


def _qwen_tokenizer():
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    model = json.loads(_byte_level(specials).to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = transformers.Qwen2Tokenizer(vocab=model["vocab"], merges=merges)
    tokenizer.add_special_tokens({"additional_special_tokens": specials[1:]})
    tokenizer.chat_template = _CHAT
    return tokenizer


def _llama3_tokenizer():
    marks = ["<|begin_of_text|>", "<|end_of_text|>"]
    return _framed(_byte_level(marks), *marks)


def _tekken_tokenizer():
    return _framed(_byte_level(["<s>", "</s>"], _TEKKEN_SPLIT), "<s>", "</s>")


def _roberta_tokenizer():
    tokenizer = _byte_level(["<s>", "<pad>", "</s>", "<unk>", "<mask>"], rule=None)
    model = json.loads(tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    return transformers.RobertaTokenizer(vocab=model["vocab"], merges=merges)


def _modernbert_tokenizer():
    tokenizer = _byte_level(["[CLS]", "[SEP]"], rule=None)
    tokenizer.add_special_tokens(["[MASK]"])
    tokenizer.normalizer = normalizers.NFC()
    return _framed(tokenizer, "[CLS]", "[SEP]", closes=True, mask_token="[MASK]")


def _learnt_pieces():
    """Pieces of words, each word's first one starting with ▁, and the merges that make them."""
    tokenizer = tokenizers.Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(_CORPUS, trainers.BpeTrainer(vocab_size=150, show_progress=False))
    learnt = json.loads(tokenizer.to_str())["model"]
    return list(learnt["vocab"]), [tuple(pair) for pair in learnt["merges"]]


def _numbered(names):
    return {name: index for index, name in enumerate(names)}


def _sentencepiece(specials):
    pieces, merges = _learnt_pieces()
    vocabulary = _numbered([*specials, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces])
    tokenizer = tokenizers.Tokenizer(
        models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True)
    )
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.add_special_tokens(specials)
    return tokenizer


def _llama2_tokenizer():
    tokenizer = _sentencepiece(["<unk>", "<s>", "</s>"])
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), tokenizer.normalizer])
    return _framed(tokenizer, "<s>", "</s>")


def _gemma_tokenizer():
    return _framed(_sentencepiece(_GEMMA_SPECIALS), "<bos>", "<eos>")


def _mmbert_tokenizer():
    tokenizer = _sentencepiece(_GEMMA_SPECIALS)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_tokens([tokenizers.AddedToken("\n", normalized=False)])
    tokenizer.add_special_tokens(["<mask>"])
    return _framed(tokenizer, "<bos>", "<eos>", closes=True, mask_token="<mask>")


def _unigram_tokenizer():
    pieces = sorted({*_learnt_pieces()[0], *string.ascii_letters})
    scores = (-5 - 5 * torch.rand(len(pieces), generator=torch.Generator().manual_seed(0))).tolist()
    specials = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>", "<mask>")]
    # SentencePiece's table of replacements is a trie in an array. Ours makes spaces of two bytes.
    trie = [0] * 768
    trie[0], trie[512] = 256 << 10, 1 << 31
    for byte in b"\t\n":
        trie[256 ^ byte] = (256 ^ byte ^ 512) << 10 | 1 << 8 | byte
    return transformers.XLMRobertaTokenizer(
        vocab=[*specials, *zip(pieces, scores, strict=True)],
        _spm_precompiled_charsmap=struct.pack("<769I", 4 * len(trie), *trie) + b" \0",
    )


def _wordpiece_tokenizer():
    pieces = {*_learnt_pieces()[0], *string.ascii_letters}
    bare = sorted({piece.lstrip("▁") for piece in pieces} - {""})
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *bare, *(f"##{p}" for p in bare)]
    return transformers.BertTokenizer(vocab=_numbered(names), do_lower_case=False)


def _rope(base, **scaling):
    return {"rope_type": "default", "rope_theta": float(base), **scaling}


# Windows are shorter than the tests' prompts, and neighbouring settings differ from each other, so
# that a mistake in any of them changes the states.
_GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 96, "sliding_window": 6}
_GEMMA3 = {
    **_GEMMA,
    "layer_types": [
        "sliding_attention",
        "sliding_attention",
        "full_attention",
        "sliding_attention",
    ],
    "rope_parameters": {
        "full_attention": _rope(1e6, rope_type="linear", factor=8.0),
        "sliding_attention": _rope(100),
    },
}
_MODERNBERT = {
    "local_attention": 8,
    "pad_token_id": 0,
    "cls_token_id": None,
    "sep_token_id": None,
    "rope_parameters": {"full_attention": _rope(160_000), "sliding_attention": _rope(100)},
}
_VISION = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 28,
    "patch_size": 14,
}
KINDS = {
    "qwen2": ("qwen2", _qwen_tokenizer, {}),
    "qwen3": ("qwen3", _qwen_tokenizer, {"head_dim": 32}),
    "llama3.2": (
        "llama",
        _llama3_tokenizer,
        {"tie_word_embeddings": True, "rope_parameters": _rope(5e5, **_LLAMA3_ROPE)},
    ),
    "llama2": ("llama", _llama2_tokenizer, {}),
    "mistral": ("mistral", _llama2_tokenizer, {"sliding_window": 64}),
    "mistral-nemo": ("mistral", _tekken_tokenizer, {"sliding_window": None, "head_dim": 32}),
    "gemma2": ("gemma2", _gemma_tokenizer, _GEMMA),
    "gemma3": ("gemma3_text", _gemma_tokenizer, _GEMMA3),
    "gemma3-vision": ("gemma3_text", _gemma_tokenizer, _GEMMA3),
    "bert": ("bert", _wordpiece_tokenizer, {}),
    "roberta": ("roberta", _roberta_tokenizer, {"type_vocab_size": 1}),
    "xlm-roberta": ("xlm-roberta", _unigram_tokenizer, {"type_vocab_size": 1}),
    "modernbert": ("modernbert", _modernbert_tokenizer, _MODERNBERT),
    "mmbert": ("modernbert", _mmbert_tokenizer, _MODERNBERT),
}
"""Each kind's model_type, tokenizer and settings."""


def save(kind, folder, **changes):
    """Write a model of one of the `KINDS`, with `changes` to its config.

    llama3.2 is stored as bfloat16. Gemma 3's residuals exceed float16, as the real ones do.
    """
    torch.manual_seed(0)
    model_type, make_tokenizer, options = KINDS[kind]
    tokenizer, encoder = make_tokenizer(), "bert" in model_type
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    settings = {"vocab_size": len(tokenizer) + 5, **_SHAPE, **ids, **options, **changes}
    if encoder:
        del settings["num_key_value_heads"]
    config = transformers.AutoConfig.for_model(model_type, **copy.deepcopy(settings))
    if kind == "gemma3-vision":
        config = transformers.Gemma3Config(
            text_config=config, vision_config=_VISION, mm_tokens_per_image=4
        )
    task = transformers.AutoModelForMaskedLM if encoder else transformers.AutoModelForCausalLM
    model = task.from_config(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:  # biases of 0 and norms of 1 would hide a misplaced tensor
                parameter += 0.2 * torch.randn_like(parameter)
            if model_type == "gemma3_text" and re.search(r"layers\.[1-9]\.post_", name):
                parameter.add_(1).mul_(20_000)
    model.to(torch.bfloat16 if kind == "llama3.2" else torch.float32).save_pretrained(
        folder, max_shard_size="300KB"
    )
    tokenizer.save_pretrained(folder)
    return folder


def rewrite(source, target, architecture=None, values=None, without="?"):
    """Copy a GGUF under another architecture's name, or with other header values."""
    reader = gguf.GGUFReader(source)
    old = reader.fields["general.architecture"].contents()
    writer = gguf.GGUFWriter(target, architecture or old)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            name = key.replace(f"{old}.", f"{architecture or old}.")
            writer.add_key_value(name, (values or {}).get(key, field.contents()), *field.types[:2])
    for tensor in reader.tensors:
        if without not in tensor.name:
            writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target
