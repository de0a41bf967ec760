import os
import signal
import subprocess
import sys
import time

import pytest

from wazn.packages.runtime import forks
from wazn.packages.runtime.second_process import aside, second_process

pytestmark = pytest.mark.usefixtures("two_processes")


def parents_of_forks():
    forks.usable_processors = lambda: 2
    return forks.map_in_forks(lambda job: (job, os.getppid()), range(5))


def test_calls_are_made_in_another_process_and_their_results_asked_for_in_any_order():
    with second_process("json", "gc:collect"):
        first, second, large = aside(os.getpid), aside(pow, 2, 10), aside(bytes, b"\n" * 10**6)
        assert (large(), second()) == (b"\n" * 10**6, 1024)
        other = first()
    assert other != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(other, 0)
    assert aside(os.getpid)() == os.getpid()


def test_what_that_process_prints_spoils_no_answer(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', end='', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    with second_process():
        assert aside(os.write, 1, b"noise")() == 5
        assert aside(eval, "__import__('sitecustomize').__file__")().startswith(str(tmp_path))
        assert aside(os.getpid)() != os.getpid()


def test_a_call_that_fails_there_raises_its_own_error_here():
    with second_process():
        with pytest.raises(ZeroDivisionError):
            aside(divmod, 1, 0)()
        assert aside(pow, 2, 3)() == 8


def test_the_work_is_done_here_if_that_process_is_killed_or_cannot_start(monkeypatch):
    with second_process():
        os.kill(aside(os.getpid)(), signal.SIGKILL)
        assert aside(os.getpid)() == aside(os.getpid)() == os.getpid()
    with second_process("no_such_module"):
        assert aside(os.getpid)() == os.getpid()
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with second_process():
        assert aside(os.getpid)() == os.getpid()


def test_an_interruption_does_not_wait_for_a_call():
    with pytest.raises(KeyboardInterrupt), second_process():  # noqa: PT012
        aside(time.sleep, 10**6)
        aside(bytes, bytes(10**6))
        raise KeyboardInterrupt


def test_it_ends_when_its_parent_is_killed(tmp_path):
    """It holds a pipe open for as long as it lives."""
    os.mkfifo(pipe := tmp_path / "pipe")
    call = f"pipe = open({str(pipe)!r}, 'w'); import time; time.sleep(10**6)"
    script = f"""if True:
        from wazn.packages.runtime import second_process as module
        module.usable_processors = lambda: 2
        with module.second_process():
            module.aside(exec, {call!r})()
    """
    with subprocess.Popen([sys.executable, "-c", script]) as parent, pipe.open() as held:
        parent.kill()
        assert held.read() == ""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")
def test_only_the_second_process_forks_and_its_results_keep_their_order(monkeypatch):
    monkeypatch.setattr(forks, "usable_processors", lambda: 2)
    assert forks.map_in_forks(lambda _: os.getpid(), range(3)) == [os.getpid()] * 3
    with second_process():
        other = aside(os.getpid)()
        assert aside(parents_of_forks)() == [(job, other) for job in range(5)]
