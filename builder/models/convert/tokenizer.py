"""A model's own tokenizer, and the check that llama.cpp reads Arabic as it does."""

from pathlib import Path

from tokenizers import BertWordPieceTokenizer, Tokenizer
from tokenizers.normalizers import BertNormalizer

from wazn.builder.llama.model import open_model
from wazn.builder.models.convert.record import UnsupportedError
from wazn.builder.models.convert.tokenizer_model import read_sentencepiece
from wazn.builder.models.files import TOKENIZER_CONFIG, read_settings, vocabulary_file
from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_text

_SAMPLES = (
    "كتب",
    "الكلمة: استخرجوا",
    "مُعَلِّمَةٌ سَأَلَتْ آلافَ الطُّلَّابِ",
    "Root: ك.ت.ب\nPattern: maf3ūl, 1416 words. It's here",
)
_CASED_SHARE = 0.01
"""A few stray entries don't make a vocabulary cased."""


def load_tokenizer(folder: Path) -> Tokenizer:
    """The tokenizer as transformers would set it up, reading special tokens as text."""
    options = read_settings(folder / TOKENIZER_CONFIG)
    file = vocabulary_file(folder)
    try:
        if file.suffix == ".json":
            tokenizer = Tokenizer.from_file(str(file))
        elif file.suffix == ".txt":
            tokenizer = Tokenizer.from_str(BertWordPieceTokenizer(str(file)).to_str())
        else:
            tokenizer = read_sentencepiece(file, options, _SAMPLES[:3])
    except UnsupportedError:
        raise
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


def check_casing(folder: Path, name: str) -> None:
    """Refuse a cased vocab.txt that no setting says is cased. The default is to strip accents."""
    file = vocabulary_file(folder)
    if file.suffix != ".txt" or "do_lower_case" in read_settings(folder / TOKENIZER_CONFIG):
        return
    entries = [line for line in read_text(file).split() if line[0] != "["]
    uncased = BertNormalizer(clean_text=False, handle_chinese_chars=False).normalize_str
    if sum(uncased(entry) != entry for entry in entries) > _CASED_SHARE * len(entries):
        raise InputError(
            f"Can't convert {name}: its vocab.txt has capitals, hamzas or vowel marks, but no "
            f"{TOKENIZER_CONFIG} says whether to keep them. Put the model's own in {folder}, or "
            'for a cased model write one that holds {"do_lower_case": false}.'
        )


def check_vocabulary(tokenizer: Tokenizer, converted: Path, name: str) -> None:
    """Refuse a conversion whose token ids differ from the original's on sample texts."""
    with open_model(converted, vocabulary_only=True) as model:
        for text in _SAMPLES:
            if list(model.tokenizer.encode(text)) != tokenizer.encode(text).ids:
                raise InputError(
                    f"Can't convert {name}: llama.cpp has no tokenizer that matches its own. "
                    f"They differ on {text!r}."
                )
