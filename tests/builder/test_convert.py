"""The converter on the folders that people really have: old formats, odd vocabularies, damage."""

import hashlib
import json
import shutil
import subprocess
import sys

import gguf
import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file

from tests import synthetic, tiny_models
from wazn.builder.llama.model import open_model
from wazn.builder.models import convert_model, find_gguf
from wazn.packages.errors import InputError

TEXTS = [
    *(f"Word: {word}\nis  here, 2027." for word in tiny_models.WORDS),
    "The wordThe word's\n\n\tend ",
]


@pytest.fixture
def copy(tiny, tmp_path, monkeypatch):
    """`copy(kind, **changes)` is a copy of a tiny model's folder, with changes to its config."""
    monkeypatch.setattr("wazn.builder.models.user_cache_path", lambda _: tmp_path / "cache")

    def make(kind, **changes):
        folder = shutil.copytree(tiny(kind)[0], tmp_path / kind)
        edit(folder / "config.json", lambda config: config.update(changes))
        return folder

    return make


def edit(path, change):
    document = json.loads(path.read_text("utf-8"))
    change(document)
    path.write_text(json.dumps(document))


def token_ids(path, texts):
    with open_model(path, vocabulary_only=True) as model:
        return [list(model.tokenizer.encode(text)) for text in texts]


def remove_weights(folder):
    """Returns the tensors that were there."""
    shards = [load_file(file) for file in folder.glob("*.safetensors")]
    tensors = {key: tensor.clone() for shard in shards for key, tensor in shard.items()}
    for file in folder.glob("model*"):
        file.unlink()
    return tensors


def use_vocab_txt(folder, change=lambda entries: entries):
    entries = list(json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]["vocab"])
    (folder / "vocab.txt").write_text("\n".join(change(entries)), "utf-8")
    (folder / "tokenizer.json").unlink()


@pytest.mark.parametrize("kind", tiny_models.KINDS)
def test_token_ids_equal_transformers(kind, tiny):
    folder, converted = tiny(kind)
    expected = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]
    assert token_ids(converted, TEXTS) == expected


@pytest.mark.parametrize(("kind", "files"), [("bert", 1), ("llama3.2", 2)])
def test_pickled_weights_give_the_gguf_that_safetensors_give(kind, files, copy, tiny):
    tensors = remove_weights(folder := copy(kind))
    names = [f"pytorch_model-{n}.bin" for n in range(files)] if files > 1 else ["pytorch_model.bin"]
    homes = {key: names[index % files] for index, key in enumerate(tensors)}
    for name in names:
        shard = {key: tensor for key, tensor in tensors.items() if homes[key] == name}
        torch.save(shard, folder / name)
    if files > 1:
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    first = find_gguf(folder).path
    assert first.read_bytes() == tiny(kind)[1].read_bytes()
    torch.save({key: tensor * 2 for key, tensor in shard.items()}, folder / names[-1])
    assert find_gguf(folder).path.read_bytes() != first.read_bytes()


def test_a_pickle_that_torch_no_longer_loads_safely_is_named_as_such(copy):
    tensors = remove_weights(folder := copy("bert"))
    torch.save(tensors, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r"saved before PyTorch 1\.6.*save it again"):
        find_gguf(folder)


def test_a_pickle_that_would_run_code_is_refused_unrun(copy, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    remove_weights(folder := copy("bert"))
    torch.save({"weight": MakesAFile()}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="holds more than tensors"):
        find_gguf(folder)
    assert not (tmp_path / "ran").exists()


def test_wordpiece_entries_that_clash_in_llama_cpp_neither_abort_nor_mislead(copy, tmp_path):
    # In llama.cpp's notation the first two are both ▁▁, and ##▁كتب is the whole word كتب.
    folder = copy("bert")
    use_vocab_txt(folder, lambda entries: [*entries, "▁", "##▁▁", "##▁كتب", "##▁§"])
    # In a process of its own, since the fault was an abort.
    script = "import sys, wazn.builder.models as m; m.convert_model(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", script, folder, tmp_path / "x.gguf"], check=True)
    texts = ["كتب", "▁", "§"]
    expected = transformers.AutoTokenizer.from_pretrained(folder)(texts)["input_ids"]
    assert token_ids(tmp_path / "x.gguf", texts) == expected


def test_an_added_token_outranks_the_piece_that_it_clashes_with(copy):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder := copy("bert"))
    edit(
        folder / "tokenizer.json",
        lambda spec: spec["model"]["vocab"].update({"##QQ": len(tokenizer)}),
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["QQ"])
    tokenizer.save_pretrained(folder)
    assert token_ids(find_gguf(folder).path, ["a QQ"]) == [tokenizer("a QQ")["input_ids"]]


def test_a_cased_vocabulary_without_settings_is_refused_and_an_uncased_one_converted(copy):
    use_vocab_txt(folder := copy("bert"))
    (folder / "tokenizer_config.json").unlink()
    with pytest.raises(InputError, match=r'no tokenizer_config\.json .* \{"do_lower_case": false'):
        find_gguf(folder)
    uncased = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "سال", "word"]
    (folder / "vocab.txt").write_text("\n".join(uncased), "utf-8")
    assert token_ids(find_gguf(folder).path, ["Word سَأَلَ"]) == [[2, 6, 5, 3]]


def use_tokenizer_model(folder, model_type):
    """Replace the tokenizer by one that SentencePiece learns, and return that."""
    with (folder / "tokenizer.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXTS),
            model_writer=file,
            model_type=model_type,
            vocab_size=380,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            minloglevel=2,
        )
    (folder / "tokenizer.json").unlink()
    return sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))


@pytest.mark.parametrize("add_bos", [True, False])
def test_a_tokenizer_model_alone_gives_sentencepieces_ids(add_bos, copy):
    original = use_tokenizer_model(folder := copy("llama2"), "bpe")
    added = {str(len(original)): {"content": "[NAME]", "special": False}}
    options = {"add_bos_token": add_bos, "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(options))
    texts = [*TEXTS, "<s>", *(row["surface"] for row in synthetic.words(30))]
    *ours, named = token_ids(find_gguf(folder).path, [*texts, "[NAME]"])
    assert ours == original.encode(texts, add_bos=add_bos)
    assert named[-1] == len(original)


def test_a_tokenizer_model_of_another_kind_or_damaged_is_refused(copy):
    use_tokenizer_model(folder := copy("llama2"), "unigram")
    with pytest.raises(InputError, match="not of the kind that Llama has"):
        find_gguf(folder)
    (folder / "tokenizer.model").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="is damaged"):
        find_gguf(folder)


def test_a_special_token_with_no_embedding_is_left_out_but_a_word_is_refused(copy, tiny):
    """The smallest Gemma 3 models have an image token, but no row for it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder := copy("gemma3"))
    tokenizer.add_tokens([f"<extra{n}>" for n in range(6)], special_tokens=True)
    tokenizer.save_pretrained(folder)
    assert token_ids(find_gguf(folder).path, TEXTS) == token_ids(tiny("gemma3")[1], TEXTS)
    tokenizer.add_tokens(["قلز"])
    tokenizer.save_pretrained(folder)
    with pytest.raises(InputError, match="more tokens than embeddings"):
        find_gguf(folder)


def test_the_cache_keeps_its_old_key_unless_the_conversion_has_changed(copy):
    def old_name(folder):
        listing = "".join(
            f"{file.name} {hashlib.sha256(file.read_bytes()).hexdigest()}\n"
            for file in sorted(folder.iterdir())
        )
        key = f"1 {folder.name} {hashlib.sha256(listing.encode()).hexdigest()}"
        return f"{folder.name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.gguf"

    assert find_gguf(plain := copy("qwen2")).path.name == old_name(plain)
    for changed in (copy("qwen3", is_causal=False), copy("bert", hidden_act="gelu_new")):
        assert find_gguf(changed).path.name != old_name(changed)


@pytest.mark.parametrize(
    ("kind", "older_form"),
    [
        (
            "gemma3",
            {
                "sliding_window_pattern": 3,
                "rope_local_base_freq": 100,
                "rope_scaling": {"rope_type": "linear", "factor": 8.0},
            },
        ),
        ("gemma2", {"rope_theta": 10_000}),
        ("modernbert", {"global_attn_every_n_layers": 3, "local_rope_theta": 100}),
    ],
)
def test_a_config_from_transformers_4_gives_the_same_gguf(kind, older_form, copy, tiny):
    folder = copy(kind, **older_form)
    edit(
        folder / "config.json", lambda c: [c.pop(key) for key in ("rope_parameters", "layer_types")]
    )
    read = [transformers.AutoConfig.from_pretrained(path) for path in (folder, tiny(kind)[0])]
    assert read[0].rope_parameters == read[1].rope_parameters
    assert read[0].layer_types == read[1].layer_types
    assert find_gguf(folder).path.read_bytes() == tiny(kind)[1].read_bytes()


def test_each_default_of_a_record_is_transformers_own():
    from wazn.builder.models.convert.architectures import ARCHITECTURES

    for record in ARCHITECTURES:
        theirs = (
            transformers.AutoConfig.for_model(record.model_types[0]).get_text_config().to_dict()
        )
        shared = record.defaults.keys() & theirs.keys()
        assert {key: record.defaults[key] for key in shared} == {key: theirs[key] for key in shared}
        assert len(shared) >= len(record.defaults) / 2


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("llama2", {"use_bidirectional_attention": True}, "use_bidirectional_attention is True"),
        ("gemma2", {"use_bidirectional_attention": True}, "use_bidirectional_attention is True"),
        ("gemma2", {"tie_word_embeddings": False}, "tie_word_embeddings is False"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping is 50"),
        ("gemma3", {"layer_types": ["full_attention"]}, "not one for each layer"),
        ("modernbert", {"mlp_bias": True}, "mlp_bias is True"),
        ("mistral", {"rope_parameters": {"partial_rotary_factor": 0.5}}, "factor is 0.5"),
        ("mistral", {"hidden_size": "64"}, "hidden_size is '64'"),
        ("mistral", {"eos_token_id": -1}, "lack or garble"),
        ("mistral", {"rope_parameters": [1]}, "lack or garble"),
        ("mistral", {"num_hidden_layers": 3}, r"layers\.3\..* is no mistral tensor"),
        ("bert", {"model_type": ["bert"]}, "its model_type is"),
    ],
)
def test_settings_that_llama_cpp_cannot_follow_are_refused(kind, change, message, copy, tmp_path):
    with pytest.raises(InputError, match=message):
        convert_model(copy(kind, **change), tmp_path / "x.gguf")
    assert not (tmp_path / "x.gguf").exists()


def test_an_index_cannot_name_files_outside_its_folder(copy):
    index = copy("qwen2") / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"x": "../model.safetensors"}}))
    with pytest.raises(InputError, match="files of its own folder"):
        find_gguf(index.parent)


def test_the_image_model_of_a_multimodal_checkpoint_is_left_out(tiny):
    shapes = [
        {tensor.name: tensor.shape.tolist() for tensor in gguf.GGUFReader(tiny(kind)[1]).tensors}
        for kind in ("gemma3-vision", "gemma3")
    ]
    assert shapes[0] == shapes[1]
