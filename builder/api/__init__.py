"""Check claims about Arabic morphology inside language models.

This file is the package `wazn` itself. Each name is imported when it is first used, so that
`import wazn` is quick and needs none of the extras.
"""

from importlib import import_module
from typing import Any

_NAMES_BY_MODULE = {
    "audit.adapt": ["judge_pilot"],
    "audit.claims.check": ["check_claims"],
    "audit.compare": ["compare_predictions"],
    "audit.contrast.command": ["contrast_conditions"],
    "audit.probes.estimator": ["LinearProbe"],
    "audit.reproduce": ["reproduce_reports"],
    "audit.run": ["run_audit"],
    "audit.settings": ["Settings"],
    "builder.adapt.planning": ["plan_pilot"],
    "builder.adapt.running": ["run_pilot"],
    "builder.build": ["build_bundle"],
    "builder.data.user_data": ["Reading"],
    "builder.importing": ["import_states"],
    "builder.models": ["convert_model"],
    "builder.pairs.command": ["make_pairs"],
    "builder.patching.command": ["patch_nonce", "patch_pairs"],
    "builder.scoring.command": ["score_pairs", "score_wug"],
    "builder.scoring.wug": ["wug_prompts"],
    "builder.splitting": ["split_file"],
    "builder.study.roots": ["check_roots", "nonce_roots"],
    "builder.tokens": ["measure_tokenizers"],
    "lexicon.errors": ["LexiconError"],
    "packages.bundle": ["Bundle", "load_bundle", "open_bundle"],
    "packages.bundle.merging": ["merge_shards"],
    "packages.deposit": ["pack_deposit"],
    "packages.errors": ["InputError"],
    "packages.progress": ["showing"],
    "packages.sealing": ["verify"],
    "reports.report": ["Report", "load_report"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_PACKAGES = ("audit", "builder", "lexicon", "packages", "reports")

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("wazn")
    if name in _PACKAGES:
        return import_module(f"wazn.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'wazn' has no attribute {name!r}")
    return getattr(import_module(f"wazn.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return ["__version__", *_MODULES]
