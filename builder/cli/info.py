"""`wazn info`: a bundle in a dozen lines."""

from collections.abc import Iterator

from wazn.packages.bundle import Bundle
from wazn.packages.splits import describe_leak, describe_shared_sentences


def describe_bundle(bundle: Bundle) -> Iterator[tuple[str, str]]:
    """Yield (heading, text) pairs."""
    outline = bundle.outline()
    yield "Bundle", f"{bundle.path} (format version {outline['format_version']})"
    if shard := bundle.shard:
        yield "Shard", f"{shard.index} of {shard.count}, for `wazn merge`"
    yield "Digest", bundle.digest
    if model := bundle.stated("model", "name"):
        details = [bundle.stated("model", key) for key in ("architecture", "quantisation")]
        yield "Model", ", ".join(str(part) for part in [model, *details] if part)
    if bundle.stated("model", "untrained"):
        yield "Weights", f"untrained: random, from the seed {bundle.stated('model', 'seed')}"
    if (device := bundle.stated("environment", "device")) not in (None, "", "CPU"):
        yield "Device", str(device)
    seed = bundle.stated("recipe", "seed")
    yield "Recipe", f"{bundle.stated('recipe', 'name')}{f', seed {seed}' * (seed is not None)}"
    if prompt := bundle.stated("recipe", "prompt"):
        yield "Prompt", repr(prompt)
    for source in bundle.sources():
        yield "Words", f"{source.get('name')} (licence: {source.get('licence')})"
    splits = ", ".join(f"{count:,} {name}" for name, count in outline["splits"].items())
    yield "Items", f"{outline['items']:,} in {outline['groups']:,} groups: {splits}"
    yield "Columns", ", ".join(outline["columns"])
    if bundle.views:
        shape = f"{bundle.layers} layers × {bundle.row_count:,} rows × {bundle.width:,}"
        yield "States", f"{shape} at {', '.join(bundle.views)}"
    if pll := bundle.stated("scoring", "pll"):
        yield "Scores", f"pseudo-log-likelihoods (--pll {pll})"
    elif bundle.stated("scoring"):
        yield "Scores", "log-probabilities"
    if leak := describe_leak(bundle.items["group"], bundle.items["split"]):
        yield "Warning", leak
    if shared := describe_shared_sentences(bundle.items):
        yield "Warning", shared
