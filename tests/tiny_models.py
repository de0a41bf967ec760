"""Small random-weight models, made by transformers, with tokenizers of the real kinds."""

import json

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


def _byte_level(specials):
    tokenizer = tokenizers.Tokenizer(models.BPE(ignore_merges=True))
    split = pre_tokenizers.Split(tokenizers.Regex(_LLAMA3_SPLIT), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, initial_alphabet=alphabet, special_tokens=specials, show_progress=False
    )
    tokenizer.train_from_iterator(_CORPUS, trainer)
    return tokenizer


def _with_bos(tokenizer, bos, eos):
    own = [(bos, tokenizer.token_to_id(bos))]
    tokenizer.post_processor = processors.TemplateProcessing(f"{bos} $A", special_tokens=own)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=bos, eos_token=eos
    )


def _qwen_tokenizer():
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    model = json.loads(_byte_level(specials).to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = transformers.Qwen2Tokenizer(vocab=model["vocab"], merges=merges)
    tokenizer.add_special_tokens({"additional_special_tokens": specials[1:]})
    tokenizer.chat_template = _CHAT
    return tokenizer


def _sentencepiece():
    tokenizer = tokenizers.Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.train_from_iterator(_CORPUS, trainers.BpeTrainer(vocab_size=150, show_progress=False))
    learnt = json.loads(tokenizer.to_str())["model"]
    names = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    vocabulary = {name: index for index, name in enumerate(names)}
    merges = [tuple(pair) for pair in learnt["merges"]]
    tokenizer = tokenizers.Tokenizer(
        models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True)
    )
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.add_special_tokens(names[:3])
    return _with_bos(tokenizer, "<s>", "</s>")


def save(kind, folder):
    """Kinds: qwen2, qwen3, llama3.2 (rope scaling, tied, bfloat16), llama2 (SentencePiece)."""
    torch.manual_seed(0)
    if kind.startswith("qwen"):
        tokenizer = _qwen_tokenizer()
        options = {"head_dim": 32} if kind == "qwen3" else {}
    elif kind == "llama3.2":
        marks = ["<|begin_of_text|>", "<|end_of_text|>"]
        tokenizer = _with_bos(_byte_level(marks), *marks)
        options = {
            "tie_word_embeddings": True,
            "rope_parameters": {**_LLAMA3_ROPE, "rope_theta": 5e5},
        }
    else:
        tokenizer, options = _sentencepiece(), {}
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    family = kind if kind.startswith("qwen") else "llama"
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer) + 5, **_SHAPE, **ids, **options
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():  # biases of 0 and norms of 1 would hide a tensor in the wrong place
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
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
