"""Run a model once, to learn from its graph what its header doesn't reliably say."""

from dataclasses import dataclass
from functools import lru_cache

from wazn.builder.capture.stream import Node, Stream, find_stream
from wazn.builder.llama import native
from wazn.builder.llama.context import open_context
from wazn.builder.llama.devices import original_name
from wazn.builder.llama.model import Model
from wazn.builder.llama.native import llama
from wazn.builder.llama.trie import Batch
from wazn.packages.errors import InputError


@dataclass(frozen=True)
class Survey:
    """What capture needs to know of a model."""

    stream: Stream
    embeddings: int
    """The address of the embedding matrix, at which the stream starts in every context."""
    causal: bool
    """Whether a token's state depends on nothing after it."""


@lru_cache(maxsize=1)
def survey(model: Model) -> Survey:
    """Find the model's residual stream, or refuse a model that has none."""
    if llama.llama_model_has_encoder(model.handle) or llama.llama_model_is_diffusion(model.handle):
        raise model.refusal("it is not one stack of blocks that is run once")
    graph: list[Node] = []
    index_of: dict[int, int] = {}
    latest_named: dict[bytes | None, int] = {}

    def note(tensor: int) -> int:
        if tensor in index_of:
            return index_of[tensor]
        if (original := original_name(tensor)) in latest_named:
            return latest_named[original]
        # A cast lists itself among its operands.
        operands = tuple(note(a) for a in native.tensor_operands(tensor) if a not in (0, tensor))
        name = original or native.tensor_name(tensor)
        index_of[tensor] = latest_named[name] = len(graph)
        operation = native.tensor_operation(tensor).decode()
        graph.append(Node(name.decode(errors="replace"), operation, operands))
        return index_of[tensor]

    def visit(tensor: int, *_: object) -> bool:
        note(tensor)
        return False  # no node's values are wanted

    batch = Batch()
    batch.add(model.tokenizer.encode("a b"), 0)
    with open_context(model, len(batch.tokens), 1, None, visit) as context:
        context.evaluate(batch, batch.paths[0][-1:])
        # With no cache, llama.cpp runs a model as an encoder, whatever its header says.
        cached = bool(llama.llama_get_memory(context.handle))
        causal = cached and llama.llama_get_causal_attn(context.handle)
    try:
        stream = find_stream(graph, model.layers)
    except InputError as error:
        raise model.refusal(str(error)) from error
    return Survey(stream, list(index_of)[stream.start], causal)
