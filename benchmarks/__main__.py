"""Run the named benchmarks, or all of them, each in a process of its own."""

import subprocess
import sys

NAMES = (
    "capture",
    "bf16",
    "startup",
    "treebank_capture",
    "llama_cpp_time",
    "large_model",
    "probes",
    "resampling",
    "commands",
    "audits",
    "scale",
    "cluster",
    "study",
    "lora",
    "calibration",
    "controls",
    "folds_calibration",
    "folds",
    "impostors",
    "contrasts",
    "pairs",
    "scoring",
    "blimp",
    "patching",
    "masked_patching",
    "patching_calibration",
    "typos",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"No benchmark is called {unknown.pop()}. They are: {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
