"""Accuracy on BLiMP's anaphor agreement, against that which Kauf and Ivanova published.

Their paper is "A Better Way to Do Masked Language Model Scoring". Each row takes some minutes.
"""

from benchmarks.harness import SCRATCH, header, row, shared
from wazn import run_audit, score_pairs

PUBLISHED = {
    ("google-bert/bert-base-cased", "original"): 97.0,
    ("google-bert/bert-base-cased", "word"): 97.1,
    ("FacebookAI/roberta-base", "original"): 97.3,
    ("FacebookAI/roberta-base", "word"): 97.8,
}


def main() -> None:
    files = [shared(f"blimp/anaphor_{kind}_agreement.jsonl") for kind in ("gender", "number")]
    header("Model", "--pll", "Published", "wazn", "Verdict")
    for number, ((model, pll), published) in enumerate(PUBLISHED.items()):
        bundle = score_pairs(files, SCRATCH / f"{number}.h5", model=model, pll=pll)
        overall = run_audit(bundle).preferences[0]
        row(model, pll, published, f"{100 * overall.accuracy:.2f}", overall.verdict)


if __name__ == "__main__":
    main()
