import gc
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tests import synthetic
from wazn.audit.cli import audit as audit_command
from wazn.builder.cli import wazn as wazn_command

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

LOCAL_COPIES = Path(__file__).parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    """The tests of the whole product are long, and at the end would leave other workers idle."""
    items.sort(key=lambda item: item.path.parent != Path(__file__).parent)


def pytest_collection_finish():
    """torch and a lexicon are millions of objects, which each full collection would visit."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def own_signing_key(tmp_path_factory):
    """Tests never touch the developer's personal key."""
    folder = tmp_path_factory.mktemp("config")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        patch.setenv("COLUMNS", "200")
        patch.setattr(
            "wazn.packages.sealing.signatures.user_config_path",
            lambda name: Path(os.environ["XDG_CONFIG_HOME"], name),
        )
        yield


@pytest.fixture
def blank_figures(monkeypatch):
    """For a test that writes reports and looks at no figure, since drawing is slow."""
    blank = {"svg": b"<svg/>", "pdf": b"%PDF"}
    monkeypatch.setattr("wazn.reports.render.drawing.picture_files", lambda _: blank)


def published_data(recipe, local_copy):
    """A recipe's words are other people's, so they are fetched and never committed."""
    from wazn.builder.data.sources import data_file
    from wazn.builder.recipes import load_recipe
    from wazn.packages.errors import InputError

    if (LOCAL_COPIES / local_copy).is_file():
        return LOCAL_COPIES / local_copy
    try:
        return data_file(load_recipe(recipe).data)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def pilot_file():
    return published_data("geometry-pilot", "pilot-1416.jsonl")


def _runner(command):
    def run(*arguments, status=0):
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def wazn():
    return _runner(wazn_command)


@pytest.fixture(scope="session")
def audit():
    return _runner(audit_command)


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """A bundle whose layers 2 and 5 carry the label."""
    return synthetic.bundle(tmp_path_factory.mktemp("planted") / "planted.h5")


@pytest.fixture(scope="session")
def report(planted, audit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "report"
    audit("run", planted, "-o", folder, "--draws", 999, "--thorough")
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny(kind)` is (a random-weight model's folder, its GGUF)."""
    from tests import tiny_models
    from wazn.builder.models import convert_model

    made = {}

    def get(kind):
        if kind not in made:
            folder = tiny_models.save(kind, tmp_path_factory.mktemp("models") / kind)
            made[kind] = folder, convert_model(folder, folder.with_suffix(".gguf"))
        return made[kind]

    return get


@pytest.fixture(scope="session")
def camel():
    from wazn.lexicon.camel import open_camel

    return open_camel()


@pytest.fixture(autouse=True)
def one_lexicon(request):
    """While the session holds the lexicon, no command loads it again, which takes seconds."""
    if request.node.get_closest_marker("real"):
        request.getfixturevalue("camel")
