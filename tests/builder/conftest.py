import pytest


@pytest.fixture(scope="session")
def inventories(camel):
    from wazn.lexicon.inventories import load_inventories

    return load_inventories(camel)


@pytest.fixture
def one_lexicon(camel, inventories, monkeypatch):
    """A study's builds share the session's lexicons, which take seconds to load."""
    monkeypatch.setattr("wazn.builder.tokens.gold.open_camel", lambda _: camel)
    for module in ("stimuli", "roots"):
        monkeypatch.setattr(f"wazn.builder.study.{module}.open_camel", lambda _: camel)
        monkeypatch.setattr(f"wazn.builder.study.{module}.load_inventories", lambda _: inventories)
