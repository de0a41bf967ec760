"""Capture with `--precision bf16`, beside transformers in bfloat16. Start-up is left aside."""

from benchmarks.capture import compare, start_table
from benchmarks.inputs import pud_words
from wazn.builder.llama.native import MULTIPLIES_BF16


def main() -> None:
    if not MULTIPLIES_BF16:
        print("Skipped: this processor has no BF16 arithmetic.")
        return
    peak = start_table()
    for title, sentences in [("mBERT", 150), ("SmolLM2", 60)]:
        for name, bf16 in [("default", False), ("BF16", True)]:
            work = f"{sentences} sentences, {name}"
            compare(work, title, pud_words(sentences), "{sentence}", peak, bf16)


if __name__ == "__main__":
    main()
