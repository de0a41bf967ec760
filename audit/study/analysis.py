"""All the analyses of the study, for one bundle or several."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from wazn.audit.beyond_text.baselines import fit_text_baselines, strongest
from wazn.audit.contrast.peaks import find_peaks
from wazn.audit.layers.by_tokens import accuracy_by_tokens
from wazn.audit.parallel.workers import Workers
from wazn.audit.settings import Settings
from wazn.audit.study.answers import summarise_answers
from wazn.audit.study.curves import Question, ask, question_task
from wazn.audit.study.similarity import similarities
from wazn.audit.study.subspaces import entanglement
from wazn.audit.tasks.checks import check_task
from wazn.audit.tasks.design_flaws import tokenizer_flaws
from wazn.audit.tasks.loading import described, load_task
from wazn.audit.tasks.task import Task
from wazn.audit.transfer.analysis import measure_transfer
from wazn.audit.transfer.tasks import within
from wazn.audit.workload import curve_work, text_work
from wazn.packages import progress
from wazn.packages.bundle import Bundle, View
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Findings, Notice

log = logging.getLogger(__name__)


def analyse_studies(
    bundles: Mapping[str, Bundle], settings: Settings, workers: Workers
) -> Findings:
    """Probe both sites of every layer, unless `settings` names one, and compare the bundles."""
    found, words = Findings(), {}
    views = {
        name: [
            bundle.view(settings.positions[0], site)
            for site in ([settings.site] if settings.site else bundle.block_sites)
        ]
        for name, bundle in bundles.items()
    }
    for name, bundle in bundles.items():
        log.info("Analysing the study in %s", name)
        found.bundles.append(described(name, bundle, views[name]))
        found.behaviour += summarise_answers(bundle, name)
        found.extend(_probe(bundle, name, views[name], settings, workers))
        found.extend(_real_to_nonce(bundle, name, views[name][-1], settings))
        main = _lexicalities(bundle)[0]
        words[name] = [
            load_task(bundle, name, "root", view).where(lexicality=main) for view in views[name]
        ]
    if words:
        with progress.task("Aligning the layers"):
            found.similarities += similarities(words, settings)
    found.peaks += find_peaks(found.predictions, settings)
    return found


def study_work(bundle: Bundle, settings: Settings) -> float:
    """Roughly the seconds that its probes take."""
    work, sites = 0.0, 1 if settings.site else len(bundle.block_sites)
    view = bundle.view(settings.positions[0], settings.site)
    for question in _questions(bundle):
        with suppress(InputError):
            task = question_task(bundle, "", view, question, settings.seed)
            work += text_work(task, settings) + sites * curve_work(task, settings)
    return work


def _real_to_nonce(bundle: Bundle, name: str, view: View, settings: Settings) -> Findings:
    """Does the pattern probe of real roots read nonce ones? A root can't be held out to ask it."""
    if _lexicalities(bundle) != ["nonce", "real"]:
        return Findings()
    try:
        transfer = within(
            load_task(bundle, name, "pattern", view), "lexicality=real", "lexicality=nonce"
        )
        check_task(transfer.at_home())
        check_task(transfer.away())
    except InputError as cause:
        reason = str(cause).replace(str(bundle.path), "the transfer from real to nonce roots")
        return Findings(warnings=[Notice("not-probed", reason, name, "pattern")])
    with progress.task("Carrying the probes from real to nonce roots"):
        return Findings(transfer=[measure_transfer(transfer, settings)])


def _lexicalities(bundle: Bundle) -> list[str]:
    """Nonce roots first, since they are the test and real ones the control."""
    return sorted(set(bundle.items["lexicality"]))


def _questions(bundle: Bundle) -> list[Question]:
    main, *controls = _lexicalities(bundle)
    targets = ("root", "pattern")
    questions = [Question("word", main, t) for t in (*targets, "radical1", "radical2", "radical3")]
    questions += [Question("word", side, t) for side in controls for t in targets]
    questions += [Question("apply", main, t) for t in targets]
    if bundle.has("behaviour"):
        questions += [Question("apply", side, "correct") for side in (main, *controls)]
    return questions


def _probe(
    bundle: Bundle, name: str, views: list[View], settings: Settings, workers: Workers
) -> Findings:
    found, main = Findings(), _lexicalities(bundle)[0]
    if not bundle.has("behaviour"):
        found.warnings.append(Notice("no-behaviour", "An encoder gives no answers to score.", name))
    found.warnings += [Notice(*flaw, name) for flaw in tokenizer_flaws(bundle)]
    asked: dict[Question, list[Task]] = {}
    for question in _questions(bundle):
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
    # A question's time grows with its classes, and the first has the most.
    effort = {question: 15 + len(tasks[0].classes) for question, tasks in asked.items()}
    with progress.task("Probing every layer", sum(effort.values()) * len(views)) as advance:
        for question, tasks in asked.items():
            text = strongest(fit_text_baselines(tasks[0], settings))
            for task in tasks:
                found.extend(ask(replace(task, workers=workers), question, text, settings))
                advance(effort[question])
            if question in (Question("word", main, "root"), Question("word", main, "pattern")):
                stored, peak = found.predictions[-1], found.curves[-1].peak_layer
                found.accuracy_by_tokens += accuracy_by_tokens(bundle, stored, (peak,), "text")
    roots, patterns = (asked.get(Question("word", main, t), []) for t in ("root", "pattern"))
    with progress.task("Comparing the subspaces", sum(task.layers for task in roots)) as advance:
        for root, pattern in zip(roots, patterns, strict=False):
            for layer in range(root.layers):
                found.entanglement.append(entanglement(root, pattern, layer, settings))
                advance(1)
    return found
