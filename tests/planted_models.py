"""Models whose weights are set so that what they compute, and where, is known."""

import torch
import transformers

from tests import tiny_models
from wazn.builder.models import convert_model

HALF = 32


def copying_model(folder, marks, answers, layer):
    """Only the attention of `layer` does anything: it averages all tokens' embeddings.

    Each token of `marks` has a direction of its own, which so reaches the final token. There it
    raises the logit of the token at the same place in `answers`, if there is one.
    """
    tiny_models.save("qwen2", folder, num_key_value_heads=4, tie_word_embeddings=False)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    token = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.fill_(1.0 if "norm" in name else 0.0)
        embeddings, attention = model.model.embed_tokens.weight, model.model.layers[layer].self_attn
        embeddings[:, len(marks) : HALF].normal_()
        attention.v_proj.weight[:HALF, :HALF] = torch.eye(HALF)
        attention.o_proj.weight[HALF:, :HALF] = torch.eye(HALF)
        model.lm_head.weight[:, len(marks) : HALF].normal_(std=0.01)
        for direction, mark in enumerate(marks):
            embeddings[token(mark), direction] = 5
        for direction, answer in enumerate(answers):
            model.lm_head.weight[token(answer), HALF + direction] = 60
    model.save_pretrained(folder)
    for stale in [*folder.glob("model-*.safetensors"), *folder.glob("*.index.json")]:
        stale.unlink()
    return convert_model(folder, folder.with_suffix(".gguf"))
