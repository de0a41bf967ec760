"""Every option that the manual names exists, takes the values shown, and reaches its command."""

import re
import shlex
import socket
from itertools import pairwise

import click
import pytest
from click.testing import CliRunner

from tests.test_docs import BLOCK, PAGES, ROOT
from wazn.audit.cli import audit
from wazn.builder.cli import wazn

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]
CITED_ANYWHERE = ["wazn build", "audit run"]
OF_OTHER_PROGRAMS = {"--host", "--nthreads", "--nworkers", "--no-dashboard", "--no-deps"}


def subcommands(name, command):
    if not isinstance(command, click.Group):
        return {name: command}
    nested = (subcommands(f"{name} {word}", inner) for word, inner in command.commands.items())
    return {name: command for found in nested for name, command in found.items()}


COMMANDS = subcommands("wazn", wazn) | subcommands("audit", audit)


def options_of(name):
    command = COMMANDS[name]
    params = command.get_params(click.Context(command))
    return {flag: param for param in params for flag in [*param.opts, *param.secondary_opts]}


def snippets(text):
    """The lines of its shell blocks, and its inline code."""
    for language, body in BLOCK.findall(text):
        if language == "sh":
            yield from body.replace("\\\n", " ").splitlines()
    for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text)):
        yield " ".join(span.split())


def uses(text):
    """Each option, with the word after it and the commands that it may belong to."""
    on_page = [name for name in COMMANDS if name in " ".join(text.split())]
    for snippet in snippets(text):
        named = [name for name in COMMANDS if re.search(rf"(^|[ /]){name}\b", snippet)]
        if named or snippet.startswith("-"):
            words = [*shlex.split(snippet, comments=True), None]
            for option, following in pairwise(words):
                if OPTION.fullmatch(option) and option not in OF_OTHER_PROGRAMS:
                    yield option, following, named or [*on_page, *CITED_ANYWHERE]


def takes(name, option, value):
    """A value in capitals is a placeholder."""
    if not (param := options_of(name).get(option)):
        return False
    if isinstance(param.type, click.Choice) and value and not value.isupper():
        return set(re.split(r"\\?\|", value)) <= set(param.type.choices)
    return True


def mistakes(text):
    return [
        " ".join(filter(None, [option, value]))
        for option, value, names in uses(text)
        if not any(takes(name, option, value) for name in names)
    ]


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_names_only_options_and_choices_that_its_commands_have(page):
    assert mistakes(page.read_text("utf-8")) == []


def test_an_option_of_no_command_or_of_another_is_noticed():
    page = "Run `wazn pack --gpu`, `audit run --probe mlp` or `wazn pack\n--title T`, with `--doi`."
    assert mistakes(f"{page} Not `--signers`.") == ["--gpu", "--probe mlp", "--doi", "--signers"]


def documented(name):
    cited = (use for page in MANUAL for use in uses(page.read_text("utf-8")))
    return sorted({option for option, _, names in cited if name in names} & set(options_of(name)))


def sample(param, file):
    """A value of the right type."""
    if isinstance(param.type, click.Choice):
        return param.type.choices[0]
    if isinstance(param.type, click.Path):
        return str(file if param.type.file_okay else file.parent)
    if "=" in (param.metavar or ""):
        return "a=b"
    return str(file) if param.type is click.STRING else "1"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_run_as_far_as_the_commands_own_checks(name, tmp_path, monkeypatch):
    """The input is empty and the output can't be written, so no run gets to its long work."""
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))
    (file := tmp_path / "empty.tsv").touch()
    program, *words = name.split()
    for param in COMMANDS[name].params:
        if isinstance(param, click.Argument):
            words.append(sample(param, file))
        elif param.required:
            words += [param.opts[0], sample(param, file / "x" if param.name == "output" else file)]
    for option in documented(name):
        param = options_of(name)[option]
        given = [option] if param.is_flag else [option, sample(param, file)]
        result = CliRunner().invoke(
            {"wazn": wazn, "audit": audit}[program],
            words if param.required else words + given,
            catch_exceptions=False,
        )
        assert not re.search("No such option|Invalid value|Missing ", result.stderr), option
