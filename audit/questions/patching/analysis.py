"""All that `audit run` makes of bundles of interventions."""

from collections.abc import Mapping

from wazn.audit.bundles import described
from wazn.audit.inference.comparison import judge_effects
from wazn.audit.questions.patching.directions import analyse_directions
from wazn.audit.questions.patching.erasure import analyse_erasure
from wazn.audit.questions.patching.slots import analyse_slots
from wazn.audit.questions.patching.swaps import analyse_pairs, analyse_swaps
from wazn.audit.questions.patching.trials import Trials
from wazn.audit.settings import InferenceSettings
from wazn.packages import progress
from wazn.packages.bundle import Bundle
from wazn.packages.patching import scores
from wazn.packages.patching.readings import Readings
from wazn.packages.report.findings import Findings, Notice

_NO_CONTROLS = (
    "These scores lack the controls that a claim about a slot or an erasure needs, so only their "
    "swaps are described. Run `wazn patch nonce` again to test those claims."
)


def analyse_patching(
    bundles: Mapping[str, Bundle], readings: Mapping[str, Readings], settings: InferenceSettings
) -> Findings:
    """The claims of all the bundles are one family."""
    found = Findings()
    for name, bundle in bundles.items():
        found.bundles.append(described(name, bundle, bundle.views))
        trials = Trials(name, bundle, scores.Scores(bundle), range(len(bundle.items)))
        with progress.task("Judging the interventions"):
            if (pairs := trials.where(kind=scores.PAIRS)).items:
                found.extend(analyse_pairs(pairs, settings))
                if readings[name].sides:
                    found.extend(analyse_directions(trials, readings[name], settings.margin))
                continue
            for kind in (scores.ROOT, scores.PATTERN):
                found.extend(analyse_swaps(trials.where(kind=kind), kind, settings))
            if trials.scores.version < scores.VERSION:
                found.warnings.append(Notice("patching-controls", _NO_CONTROLS, name))
                continue
            found.extend(analyse_slots(trials.where(kind=scores.SLOT), settings.margin))
            erased = trials.where(kind=scores.ERASURE)
            found.extend(analyse_erasure(erased, readings[name], settings))
    found.patching_tests = judge_effects(found.patching_tests)
    return found
