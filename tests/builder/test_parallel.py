import threading
import time
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic
from wazn.builder.build import build_bundle
from wazn.builder.capture.parallel import CONTEXTS_BYTES, in_parallel
from wazn.builder.data.user_data import Reading
from wazn.builder.models import convert_model
from wazn.packages.bundle import open_bundle

pytestmark = pytest.mark.usefixtures("sound_models")


class Workers:
    """Each fails if two jobs use it at once, or if it is closed during one."""

    def __init__(self, failing=None):
        self.opened, self._failing = 0, failing

    @contextmanager
    def __call__(self):
        busy = threading.Lock()

        def work(job, threads):
            assert busy.acquire(blocking=False)
            time.sleep(job % 3 / 2_000)
            busy.release()
            if job == self._failing:
                raise KeyError(job)
            return job, threads

        self.opened += 1
        try:
            yield work
        finally:
            assert busy.acquire(blocking=False)


@given(st.integers(0, 25), st.integers(1, 16), st.integers(0, 6))
def test_results_keep_their_order_within_the_threads_and_the_memory(count, threads, room):
    workers, memory = Workers(), int(CONTEXTS_BYTES / (room + 0.5))
    results = list(in_parallel(workers, range(count), count, threads, memory))
    assert [job for job, _ in results] == list(range(count))
    assert workers.opened <= max(room, 1)
    for start in range(0, count, workers.opened):
        assert threads / 2 < sum(used for _, used in results[start:][: workers.opened]) <= threads


def test_an_error_stops_the_work_before_the_workers_close():
    taken = []
    with pytest.raises(KeyError):
        list(in_parallel(Workers(3), (taken.append(n) or n for n in range(99)), 99, 2, 1))
    assert len(taken) < 10


@pytest.mark.parametrize("weights", ["f16", "q8_0"])
def test_the_threads_do_not_change_the_digest(weights, tiny, tmp_path):
    model = convert_model(tiny("qwen3")[0], tmp_path / "m.gguf", weights)
    data, digests = synthetic.write_jsonl(tmp_path / "w.jsonl", synthetic.words(300)), set()
    for threads in (1, 2, 5):
        options = {"model": model, "data": data, "reading": Reading(fill=False), "threads": threads}
        with open_bundle(build_bundle("pos", tmp_path / f"{threads}.h5", **options)) as bundle:
            digests.add(bundle.digest)
    assert len(digests) == 1
