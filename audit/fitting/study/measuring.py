"""All that is measured on the states of the study, in one bundle or several."""

import logging
from collections.abc import Mapping

from wazn.audit.bundles import described
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.study.behaviour import summarise_answers
from wazn.audit.fitting.study.curves import Question, fit_question, question_task
from wazn.audit.fitting.study.similarity import similarities
from wazn.audit.fitting.study.subspaces import entanglement
from wazn.audit.fitting.tasks.checks import check_task
from wazn.audit.fitting.tasks.design_flaws import tokenizer_flaws
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.tasks.transfer import TransferTask, tested_only_on, within
from wazn.audit.fitting.text import fit_text_baselines, strongest
from wazn.audit.fitting.transfer import fit_transfer
from wazn.audit.settings import ProbeSettings
from wazn.packages.bundle import Bundle, View
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Findings, Notice
from wazn.packages.report.findings.evidence import AWAY, HOME, TOKENS

log = logging.getLogger(__name__)


def measure_studies(
    bundles: Mapping[str, Bundle],
    position: str | None,
    site: str | None,
    settings: ProbeSettings,
    resources: Resources,
) -> Findings:
    """Probe both sites of every layer, unless one is named, and align the bundles' layers."""
    found, words = Findings(), {}
    views = {
        name: [bundle.view(position, one) for one in ([site] if site else bundle.block_sites)]
        for name, bundle in bundles.items()
    }
    for name, bundle in bundles.items():
        log.info("Analysing the study in %s", name)
        found.bundles.append(described(name, bundle, views[name]))
        found.behaviour += summarise_answers(bundle, name)
        found.extend(_probe(bundle, name, views[name], settings, resources))
        if _lexicalities(bundle) == ["nonce", "real"]:
            found.extend(_carry_over(bundle, name, views[name][-1], settings, resources))
        main = _lexicalities(bundle)[0]
        words[name] = [
            load_task(bundle, name, "root", view).where(lexicality=main) for view in views[name]
        ]
    if words:
        with resources.progress("Aligning the layers"):
            found.similarities += similarities(words, settings)
    return found


def real_to_nonce(bundle: Bundle, name: str, view: View) -> TransferTask:
    """Does the pattern probe of real roots read nonce ones? A root can't be held out to ask it."""
    return within(load_task(bundle, name, "pattern", view), "lexicality=real", "lexicality=nonce")


def _carry_over(
    bundle: Bundle, name: str, view: View, settings: ProbeSettings, resources: Resources
) -> Findings:
    try:
        transfer = real_to_nonce(bundle, name, view)
        for side in (HOME, AWAY):
            check_task(tested_only_on(transfer.folds[0], side))
    except InputError as cause:
        reason = str(cause).replace(str(bundle.path), "the transfer from real to nonce roots")
        return Findings(warnings=[Notice("not-probed", reason, name, "pattern")])
    return Findings(predictions=[fit_transfer(transfer, settings, resources)])


def _lexicalities(bundle: Bundle) -> list[str]:
    """Nonce roots first, since they are the test and real ones the control."""
    return sorted(set(bundle.items["lexicality"]))


def _questions(bundle: Bundle, thorough: bool) -> list[Question]:
    """Those that the report answers in words, and if `thorough` their parts and their controls."""
    main, *controls = _lexicalities(bundle)
    targets = ("root", "pattern")
    questions = [Question("word", main, target) for target in targets]
    if thorough:
        questions += [Question("word", main, f"radical{place}") for place in (1, 2, 3)]
        questions += [Question("word", side, target) for side in controls for target in targets]
        questions += [Question("apply", main, target) for target in targets]
    if bundle.has("behaviour"):
        questions += [Question("apply", side, "correct") for side in (main, *controls)]
    return questions


def _probe(
    bundle: Bundle, name: str, views: list[View], settings: ProbeSettings, resources: Resources
) -> Findings:
    found, main = Findings(), _lexicalities(bundle)[0]
    if not bundle.has("behaviour"):
        found.warnings.append(Notice("no-behaviour", "An encoder gives no answers to score.", name))
    found.warnings += [Notice(*flaw, name) for flaw in tokenizer_flaws(bundle)]
    asked: dict[Question, list[Task]] = {}
    for question in _questions(bundle, settings.thorough):
        try:
            asked[question] = [
                question_task(bundle, name, v, question, settings.seed) for v in views
            ]
        except InputError as cause:
            code = "too-few-answers" if question.target == "correct" else "not-probed"
            reason = str(cause).replace(
                str(bundle.path), f"the {question.lexicality} {question.kind} items"
            )
            found.warnings.append(Notice(code, reason, name, question.target))
    roots, patterns = (asked.get(Question("word", main, t), []) for t in ("root", "pattern"))
    counts_tokens = [*roots[-1:], *patterns[-1:]]
    # A question's time grows with its classes, and the first has the most.
    effort = {question: 15 + len(tasks[0].classes) for question, tasks in asked.items()}
    with resources.progress("Probing every layer", sum(effort.values()) * len(views)) as advance:
        for question, tasks in asked.items():
            text = strongest(fit_text_baselines(tasks[0], settings, resources.quiet()))
            for task in tasks:
                columns = [TOKENS] if task in counts_tokens else []
                found.predictions.append(
                    fit_question(task, question, text, columns, settings, resources.quiet())
                )
                advance(effort[question])
    layers = sum(task.layers for task in roots)
    with resources.progress("Comparing the subspaces", layers) as advance:
        for root, pattern in zip(roots, patterns, strict=False):
            for layer in range(root.layers):
                found.entanglement.append(entanglement(root, pattern, layer, settings))
                advance(1)
    return found
