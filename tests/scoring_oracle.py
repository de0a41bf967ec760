"""Sentence scores by transformers, a pass at a time, as the papers define them."""

import torch
import transformers


class Masked:
    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForMaskedLM.from_pretrained(folder).float().eval()

    @torch.no_grad()
    def __call__(self, text, pll="word", word=None):
        """`word` is a word of the text, which is then all that is scored."""
        encoding = self.tokenizer(text)
        ids, words = encoding["input_ids"], encoding.word_ids()
        only = word and encoding.char_to_word(text.index(word) + len(word) - 1)
        total = 0.0
        for place, token in enumerate(ids):
            if words[place] is None or (word and words[place] != only):
                continue
            given = list(ids)
            for later in range(place, len(ids) if pll == "word" else place + 1):
                if words[later] == words[place]:
                    given[later] = self.tokenizer.mask_token_id
            total += float(self.model(torch.tensor([given])).logits[0, place].log_softmax(0)[token])
        return total


class Causal:
    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder).float().eval()

    @torch.no_grad()
    def __call__(self, text, bos=True):
        ids, start = self.tokenizer(text)["input_ids"], self.tokenizer.bos_token_id
        if bos and ids[0] != start:
            ids = [self.tokenizer.eos_token_id if start is None else start, *ids]
        given = torch.tensor([ids])
        return -float(self.model(given, labels=given).loss) * (len(ids) - 1)
