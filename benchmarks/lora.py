"""A training step beside that of a plain peft loop, on the same batches of the pilot's words."""

import resource
from itertools import islice

import peft
import torch
import transformers

from benchmarks.harness import SCRATCH, SMOLLM2, header, row, seconds, shared
from wazn.builder.adapt.classifier import Example, adapted
from wazn.builder.adapt.inputs import load_items
from wazn.builder.adapt.planning import plan_pilot
from wazn.builder.adapt.running import examples_of
from wazn.builder.adapt.training import data_order, train
from wazn.packages.lora_plan import Manifest

STEPS = 12


def plain_loop(manifest: Manifest, examples: list[Example]) -> float:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        SMOLLM2, num_labels=3, dtype=torch.float32
    )
    config = peft.LoraConfig(
        task_type="SEQ_CLS", r=manifest.rank, lora_alpha=manifest.alpha,
        target_modules=list(manifest.modules), layers_to_transform=list(manifest.layers),
    )  # fmt: skip
    model, order = peft.get_peft_model(model, config).train(), data_order(len(examples), 17)
    optimizer = torch.optim.AdamW(p for p in model.parameters() if p.requires_grad)

    def step() -> None:
        batch = [examples[index] for index in islice(order, manifest.batch_size)]
        pad = model.config.pad_token_id
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(one.ids) for one in batch], True, pad)
        model(
            ids, attention_mask=ids != pad, labels=torch.tensor([one.label for one in batch])
        ).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return seconds(lambda: [step() for _ in range(STEPS)]) / STEPS


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    header("Prompt", "wazn, s a step", "Plain peft, s a step", "Ratio", "Peak GB of both")
    for number, prompt in enumerate(
        ["{surface}", "Name the part of speech of this word: {surface}"]
    ):
        changes = {"steps": STEPS, "prompt": prompt}
        manifest = plan_pilot(
            "geometry-pilot", SCRATCH / str(number), model=SMOLLM2, changes=changes
        ).manifests[0]
        tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
        examples = examples_of(load_items(shared(), "pos")[0], manifest, tokenizer)[1]["train"]
        body = transformers.AutoModel.from_pretrained(SMOLLM2, dtype=torch.float32)
        with adapted(body, manifest, 3, 17) as model:
            ours = seconds(lambda m=manifest, e=examples: train(model, m, e, [], 17)) / STEPS
        theirs = plain_loop(manifest, examples)
        row(
            f"`{prompt}`",
            ours,
            theirs,
            theirs / ours,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        )


if __name__ == "__main__":
    main()
