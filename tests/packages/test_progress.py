import logging

import pytest

from wazn.packages import progress


@pytest.fixture
def said(monkeypatch, caplog):
    """`said(times, total)`: the messages of a task whose steps end at those seconds."""

    def run(times, total):
        clock = iter([0, *times])
        monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
        with (
            caplog.at_level(logging.INFO, "wazn"),
            progress.task("Work", total) as advance,
        ):
            for _ in times:
                advance(1)
        return caplog.messages

    return run


def test_long_work_is_announced_early_and_then_seldom(said):
    messages = said(range(1, 3_601), 3_600)
    assert messages[0] == "Work: about 60 minutes to go."
    assert messages[-1] == "Work: about 37 minutes to go."
    assert len(messages) == 4


def test_short_work_is_not(said):
    assert not said(range(1, 16), 15)


def test_jobs_that_end_in_waves_are_not_taken_for_slow_ones(said):
    wave = [10 + job / 100 for job in range(100)]
    assert said([*wave, 21], 100_000) == ["Work: about 3 hours to go."]
