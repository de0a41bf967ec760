"""`wazn adapt run`: train every condition of a plan."""

import logging
import shutil
from itertools import product
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
import transformers

from wazn.builder.adapt.classifier import Example, adapted
from wazn.builder.adapt.inputs import load_items, pin_model
from wazn.builder.adapt.planning import ITEMS
from wazn.builder.adapt.training import evaluate, train
from wazn.builder.data.prompts import render_prompts
from wazn.builder.data.sources import data_file
from wazn.builder.recipes import Data
from wazn.packages import progress, sealing, splits
from wazn.packages.errors import InputError
from wazn.packages.lora_plan import Plan, Protocol, Run, read_plan, write_part
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.runtime.publish import check_new
from wazn.packages.runtime.toml_files import validate
from wazn.packages.runtime.workspace import open_workspace
from wazn.packages.sealing.signatures import load_signer
from wazn.packages.tables.files import read_table, write_json_lines
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)


def run_pilot(
    plan_folder: str | Path,
    output: str | Path,
    *,
    data: str | Path | None = None,
    model: str | Path | None = None,
    device: str | None = None,
    key: str | Path | None = None,
) -> Path:
    """Write a signed folder with the plan, the items, and each run's predictions and losses.

    `data` and `model` say where the planned files are, and must match the plan's digests. After
    an interruption, the same call goes on with the first unfinished run.
    """
    check_new(output := Path(output), folder=True)
    plan = read_plan(plan_folder := Path(plan_folder))
    protocol, items = plan.protocol, _planned_items(plan, plan_folder, data)
    signer = load_signer(key)
    body, tokenizer = _planned_model(protocol, str(model or protocol.model), device)
    classes, examples = examples_of(items, protocol, tokenizer)
    environment = describe_environment("torch", "transformers", "peft")
    environment |= {"device": body.device.type}
    with open_workspace(output, plan.digest[-32:]) as workspace:
        runs = []
        for manifest, seed in product(plan.manifests, protocol.seeds):
            name = f"{manifest.condition}-seed-{seed}"
            if kept := workspace.recall(name):
                log.info("%s with seed %d is already done.", manifest.condition, seed)
                runs.append((name, Run.model_validate_json(kept["run"].item())))
                continue
            with (
                adapted(body, manifest, len(classes), seed) as classifier,
                progress.task(
                    f"Training {manifest.condition} with seed {seed}", protocol.steps
                ) as advance,
            ):
                losses = train(
                    classifier, protocol, examples["train"], examples["dev"], seed, advance
                )
                answers = evaluate(classifier, examples["test"]).argmax(dim=1).tolist()
            run = Run(
                plan_digest=plan.digest,
                condition=manifest.condition,
                seed=seed,
                adapter_parameters=sum(p.numel() for p in classifier.adapters),
                head_parameters=sum(p.numel() for p in classifier.head.parameters()),
                train_losses=losses.train,
                dev_losses=losses.dev,
                predictions=[classes[answer] for answer in answers],
                environment=environment,
            )
            workspace.keep(name, {"run": np.array(run.model_dump_json())})
            runs.append((name, run))
        with workspace.published_folder() as results:
            shutil.copytree(plan_folder, results / "plan")
            for name, run in runs:
                write_part(results / "runs" / f"{name}.json", "run", run)
            write_json_lines(results / ITEMS, items)
            sealing.seal(results, signer)
    return output


def examples_of(
    items: Table, protocol: Protocol, tokenizer: Any
) -> tuple[list[str], dict[str, list[Example]]]:
    """The classes in train, and each split's labelled items as tokens up to the captured one."""
    rows = list(zip(items[protocol.target], items["split"], strict=True))
    classes = sorted({label for label, split in rows if label and split == "train"})
    examples: dict[str, list[Example]] = {name: [] for name in splits.SPLITS}
    prompts = render_prompts(protocol.prompt, items, locate_word=protocol.position != "final")
    for row, (prompt, (label, split)) in enumerate(zip(prompts, rows, strict=True)):
        encoding = tokenizer(prompt.text, return_offsets_mapping=True, split_special_tokens=True)
        ids, pooled = encoding["input_ids"], 1
        if not 0 < len(ids) <= protocol.max_length:
            raise InputError(
                f"{items.place(row)}: the prompt has {len(ids):,} tokens, and max_length is "
                f"{protocol.max_length:,}."
            )
        if span := prompt.span:
            inside = [
                i
                for i, (a, b) in enumerate(encoding["offset_mapping"])
                if a < span[1] and b > span[0]
            ]
            ids = ids[: inside[-1] + 1]
            pooled = len(inside) if protocol.position == "word-mean" else 1
        if label in classes or (label and split == "test"):  # test labels never reach the trainer
            examples[split].append(
                Example(tuple(ids), pooled, -1 if split == "test" else classes.index(label))
            )
    if len(classes) < 2 or not examples["test"]:
        raise InputError(
            f"{items.source} needs two classes of {protocol.target} in train, and test items."
        )
    return classes, examples


def _planned_items(plan: Plan, folder: Path, data: str | Path | None) -> Table:
    protocol = plan.protocol
    if data is None and (folder / ITEMS).exists():
        items = read_table(folder / ITEMS)
    else:
        if data is None and plan.index.data_url is None:
            raise InputError(
                f"The plan {folder} holds no items. Give its bundle or table with --data."
            )
        download = {"url": plan.index.data_url, "sha256": protocol.data_sha256}
        path = Path(data or data_file(validate(download, Data, f"The data of the plan {folder}")))
        items, digest = load_items(path, protocol.target)
        if digest != protocol.data_sha256:
            raise InputError(f"{path} doesn't have the plan's data_sha256, {protocol.data_sha256}.")
    if splits.split_sha256(items) != protocol.split_sha256:
        raise InputError(f"{items.source} doesn't have the plan's split_sha256.")
    return items


def _planned_model(protocol: Protocol, name: str, device: str | None) -> tuple[Any, Any]:
    if protocol.model_revision.startswith("sha256:") and not Path(name).is_dir():
        raise InputError(
            f"The plan's model {protocol.model} is a local folder. Give it with --model."
        )
    pinned = pin_model(name, protocol.model_revision)
    for field in ("model_revision", "tokenizer_revision"):
        if pinned.revision != getattr(protocol, field):
            raise InputError(
                f"{name} is at {pinned.revision}, not at the plan's {field}, "
                f"{getattr(protocol, field)}."
            )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        body = transformers.AutoModel.from_pretrained(
            pinned.files.path,
            dtype=getattr(torch, protocol.precision),
            attn_implementation="sdpa",
            weights_only=True,
        ).to(device or accelerator or "cpu")
    except (RuntimeError, AssertionError, ValueError, OSError, UnpicklingError) as error:
        raise InputError(
            f"Can't load {name} on {device or accelerator or 'the CPU'}: {error}"
        ) from error
    try:
        return body, transformers.AutoTokenizer.from_pretrained(pinned.files.path)
    except Exception as error:  # the tokenizers library raises nothing narrower
        raise InputError(f"Can't load the tokenizer of {name}: {error}") from error
