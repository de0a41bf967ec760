import pytest

from wazn.builder.capture import trial


@pytest.fixture
def sound_models(monkeypatch):
    """Where no model can crash llama.cpp, each takes its trial here, which spares a process."""

    def run_here(path, *options):
        trial._trial(path, "--vocabulary" in options, "--gpu" in options)

    monkeypatch.setattr(trial, "_run_apart", run_here)
