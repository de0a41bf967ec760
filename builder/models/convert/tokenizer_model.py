"""Read SentencePiece's tokenizer.model, for models that come without a tokenizer.json."""

from collections.abc import Iterable
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from tokenizers import AddedToken, Tokenizer, models, normalizers, processors

from wazn.builder.models.convert.record import Config, UnsupportedError
from wazn.builder.models.convert.vocabulary import SPACE


def read_sentencepiece(file: Path, options: Config, samples: Iterable[str]) -> Tokenizer:
    """A BPE tokenizer that cuts `samples` as the file does. `options` is tokenizer_config.json."""
    original = SentencePieceProcessor(model_proto=file.read_bytes())
    pieces = [original.id_to_piece(index) for index in range(original.vocab_size())]
    ids = {piece: index for index, piece in enumerate(pieces)}
    # SentencePiece joins whichever two neighbours make the piece with the highest score.
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(pieces, key=lambda piece: -original.get_score(ids[piece]))
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    ]
    unknown = pieces[original.unk_id()]
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token=unknown, byte_fallback=True))
    opens_with_space = original.encode("a", out_type=str)[0].startswith(SPACE)
    steps = [normalizers.Prepend(SPACE)] if opens_with_space else []
    tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Replace(" ", SPACE)])
    if any(tokenizer.encode(text).ids != original.encode(text) for text in samples):
        raise UnsupportedError(
            f"its {file.name} is not of the kind that Llama has (byte-fallback BPE)"
        )
    tokenizer.add_special_tokens([unknown, *(p for p in pieces if original.is_control(ids[p]))])
    for index, token in sorted(
        (int(i), t) for i, t in options.get("added_tokens_decoder", {}).items()
    ):
        special = token.get("special", False)
        tokenizer.add_tokens([AddedToken(token["content"], normalized=False, special=special)])
        if tokenizer.token_to_id(token["content"]) != index:
            raise UnsupportedError(
                f"its added token {token['content']!r} can't have the id {index}"
            )
    before = [original.bos_id()] if options.get("add_bos_token", True) else []
    after = [original.eos_id()] if options.get("add_eos_token", False) else []
    tokenizer.post_processor = processors.TemplateProcessing(
        [*(pieces[index] for index in before), "$A", *(pieces[index] for index in after)],
        special_tokens=[(pieces[index], index) for index in before + after],
    )
    return tokenizer
