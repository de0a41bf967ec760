"""A GGUF's tokenizer, and where a word lies among a prompt's tokens."""

import ctypes
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any

from wazn.builder.data.prompts import Prompt
from wazn.builder.llama.chat import around_a_turn
from wazn.builder.llama.native import llama
from wazn.packages.bundle import Tokens
from wazn.packages.errors import InputError

NFC_KEY = "tokenizer.ggml.normalizer.nfc"


class Tokenizer:
    """Text is always text here: `<s>` in a prompt is three characters, never a special token."""

    def __init__(self, vocabulary: Any, metadata: Callable[[str], str]) -> None:
        self._vocabulary = vocabulary
        self._chat_template = metadata("tokenizer.chat_template")
        self.size: int = llama.llama_vocab_n_tokens(vocabulary)
        # llama.cpp's BPE skips Qwen's NFC step, which puts a vowel before its shadda.
        stated = metadata(NFC_KEY)
        self.nfc = stated == "true" if stated else metadata("tokenizer.ggml.pre").startswith("qwen")
        framed = self._encode("a", frame=True)
        bare = self._encode("a", frame=False)
        before = framed.index(bare[0])
        self.opening, self.closing = framed[:before], framed[before + len(bare) :]
        """The tokens, such as BOS or [SEP], that the GGUF asks for around every text."""
        unknown = metadata("tokenizer.ggml.unknown_token_id")
        may_fail = metadata("tokenizer.ggml.model") in ("bert", "t5")
        self.unknown = int(unknown) if unknown and may_fail else None
        """The token of what WordPiece or a unigram tokenizer can't spell."""
        # Not llama.cpp's own answer, which is token 11 for a BPE vocabulary that names none.
        start = metadata("tokenizer.ggml.bos_token_id") or metadata("tokenizer.ggml.eos_token_id")
        self.text_start = int(start) if start and int(start) < self.size else None
        """BOS, or else the token that ended the previous text in training."""
        self.piece = cache(self._piece)
        self._spelling = lru_cache(maxsize=64)(lambda text: self.spell(self._encode(text, False)))
        self._laid_out = lru_cache(maxsize=64)(self._lay_out)  # a sentence has many words

    def encode(self, text: str, framed: bool = True) -> tuple[int, ...]:
        """The ids that the model is given for a text, or without its opening and closing ones."""
        return self._encode(text, framed)

    def vocabulary(self) -> Iterator[str]:
        """Every token as the GGUF lists it, without its mark of a word's start."""
        for token in range(self.size):
            text = llama.llama_vocab_get_text(self._vocabulary, token)
            yield text.decode(errors="replace").removeprefix("\u2581")

    def spell(self, ids: Sequence[int]) -> bytes:
        """The bytes that tokens stand for. A token may hold half a letter."""
        return b"".join(map(self.piece, ids))

    def locate(self, prompt: Prompt) -> Tokens:
        """Tokenise a prompt, and find every token that holds a byte of its word.

        Offsets are measured on what the tokens spell, not on the prompt, since tokenizers add
        and drop spaces and may normalise.
        """
        if prompt.chat:
            opening, before_text, after_text, closing = self._chat_frame
            ids = opening + self._encode(before_text + prompt.text + after_text, False) + closing
            return Tokens(ids, (len(ids) - 1, len(ids)))
        ids, whole, ends = self._laid_out(prompt.text)
        if not ends:
            raise InputError("the prompt has no tokens")
        if prompt.span is None:
            return Tokens(ids, (len(ids) - 1, len(ids)))
        before = self._spelling(prompt.text[: prompt.span[0]])
        at_end = prompt.span[1] == len(prompt.text)
        through = whole if at_end else self._spelling(prompt.text[: prompt.span[1]])
        if len(through) <= len(before) or not (
            whole.startswith(through) and through.startswith(before)
        ):
            raise InputError(
                "the word's span can't be found among the tokens. Set it off with spaces"
            )
        # A token of the space before the word is not the word's, even if `before` lost that space.
        word = through[len(before) :]
        first = len(through) - len(word.lstrip() or word)
        start, end = bisect_right(ends, first), bisect_left(ends, len(through)) + 1
        return Tokens(ids, (len(self.opening) + start, len(self.opening) + end))

    def continuation(self, prompt: Prompt, answer: str) -> tuple[int, ...]:
        """The tokens of an answer as it would follow the prompt: after a space, unless in chat."""
        if prompt.chat:
            return self._encode(answer, False)
        asked = self._encode(prompt.text, False)
        joined = self._encode(f"{prompt.text} {answer}", False)
        if joined[: len(asked)] == asked:
            return joined[len(asked) :]
        return self._encode(f" {answer}", False)

    def ends_text(self, token: int) -> bool:
        """Whether a model stops generating at this token."""
        return bool(llama.llama_vocab_is_eog(self._vocabulary, token))

    @cached_property
    def _chat_frame(self) -> tuple[tuple[int, ...], str, str, tuple[int, ...]]:
        """What the chat template puts around a user's turn: tokens, text, text and tokens.

        Only the template's own text is parsed for special tokens. The plain text next to the turn
        is tokenised together with it, as it would be in one piece.
        """
        ends = (llama.llama_vocab_bos(self._vocabulary), llama.llama_vocab_eos(self._vocabulary))
        bos, eos = (self.piece(end).decode(errors="replace") if end >= 0 else "" for end in ends)
        head, tail = around_a_turn(self._chat_template, bos, eos)
        before, after = (self._encode(part, False, special=True) for part in (head, tail))
        is_special = partial(llama.llama_vocab_is_control, self._vocabulary)
        start = max((i + 1 for i, token in enumerate(before) if is_special(token)), default=0)
        end = next((i for i, token in enumerate(after) if is_special(token)), len(after))
        if start:
            head = head.rpartition(self.piece(before[start - 1]).decode())[2]
        if end < len(after):
            tail = tail.partition(self.piece(after[end]).decode())[0]
        return before[:start], head, tail, after[end:]

    def _lay_out(self, text: str) -> tuple[tuple[int, ...], bytes, list[int]]:
        """A text's framed ids, what its own tokens spell, and where each of those ends in that."""
        bare = self._encode(text, frame=False)
        ends = list(accumulate(len(self.piece(token)) for token in bare))
        return self.opening + bare + self.closing, self.spell(bare), ends

    def _encode(self, text: str, frame: bool, special: bool = False) -> tuple[int, ...]:
        data = (unicodedata.normalize("NFC", text) if self.nfc else text).encode()
        ids = (llama.llama_token * (3 * len(data) + 8))()  # SentencePiece makes a space 3 bytes
        count = llama.llama_tokenize(
            self._vocabulary, data, len(data), ids, len(ids), frame, special
        )
        if count < 0:
            raise InputError(f"the text {text[:40]!r} can't be tokenised")
        return tuple(ids[:count])

    def _piece(self, token: int) -> bytes:
        size = -llama.llama_token_to_piece(self._vocabulary, token, None, 0, 0, True)
        buffer = ctypes.create_string_buffer(max(size, 1))
        size = llama.llama_token_to_piece(self._vocabulary, token, buffer, len(buffer), 0, True)
        return buffer.raw[:size]
