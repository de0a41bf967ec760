"""A quick run of the simulation whose full results are in docs/methods.md."""

import numpy as np
import pytest

from benchmarks.simulation import simulate
from tests import synthetic
from wazn.audit.tasks.task import load_task
from wazn.packages.bundle import open_bundle


@pytest.fixture(scope="module")
def shape(tmp_path_factory):
    rows = [
        r | {"split": ("train", "dev", "test")[sum(map(ord, r["root"])) % 3]}
        for r in synthetic.words(240)
    ]
    with open_bundle(synthetic.bundle(tmp_path_factory.mktemp("shape") / "x.h5", rows)) as bundle:
        return load_task(bundle, "x", "pos", bundle.view())


def test_a_planted_effect_is_found(shape):
    outcomes = [simulate(shape, 2.5, seed) for seed in range(8)]
    assert all(one.true_delta > 0.03 for one in outcomes)
    assert sum(one.supported for one in outcomes) >= 6


def test_with_no_effect_our_verdict_is_rare_and_the_five_control_rule_is_not(shape):
    outcomes = [simulate(shape, 0, seed) for seed in range(40)]
    assert abs(np.mean([one.true_delta for one in outcomes])) < 0.003
    assert sum(one.supported for one in outcomes) <= 3
    assert sum(one.covered for one in outcomes) >= 35
    assert sum(one.five_control_rule for one in outcomes) >= 12
