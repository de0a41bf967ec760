"""A masked model whose agreement is set by hand, so that what it knows is known."""

import torch
import transformers

from wazn.lexicon.transliteration import LETTERS

_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
_LETTERS = [*dict.fromkeys(LETTERS + "اأإآئؤءىة")]


def agreeing_model(folder, feminine, masculine, pulls=None, likes=None):
    """A BERT of one block that averages its input, and so is blind to the order of tokens.

    Each token of `pulls` moves every mask towards the `feminine` words, by about that many
    log-odds in a text of ten tokens. `likes` adds to a token's logit whatever the text. Any other
    word is spelt a letter at a time.
    """
    pulls, likes = pulls or {}, likes or {}
    letters = [*_LETTERS, *(f"##{letter}" for letter in _LETTERS)]
    names = dict.fromkeys([*_SPECIALS, ".", *letters, *feminine, *masculine, *pulls, *likes])
    ids = {name: index for index, name in enumerate(names)}
    shape = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=len(ids), num_hidden_layers=1, tie_word_embeddings=False, **shape
    )
    model = transformers.BertForMaskedLM(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.fill_(1.0 if "LayerNorm.weight" in name else 0.0)
        # A large constant part keeps the norms from changing the small signal much.
        embeddings = model.bert.embeddings.word_embeddings.weight
        embeddings[:, 4:] = torch.tensor([1.0, -1.0]).repeat(30)
        for token, pull in pulls.items():
            embeddings[ids[token], :2] = torch.tensor([pull, -pull]) / 20
        attention, head = model.bert.encoder.layer[0].attention, model.cls.predictions
        attention.self.value.weight[0, 0] = 1
        attention.output.dense.weight[2:4, 0] = torch.tensor([1.0, -1.0])
        head.transform.dense.weight.copy_(torch.eye(64))
        for words, sign in [(feminine, 1), (masculine, -1)]:
            for word in words:
                head.decoder.weight[ids[word], 2:4] = sign * torch.tensor([48.0, -48.0])
        for token, logit in likes.items():
            head.decoder.bias[ids[token]] = head.bias[ids[token]] = logit
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab=ids, do_lower_case=False).save_pretrained(folder)
    return folder
