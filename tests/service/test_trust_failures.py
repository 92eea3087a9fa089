"""A sample that fails only because it was steered does not cost the answer."""

import pytest

from tests.service.estimates import auto, warnings

FAILS_FAR_OUT = "z = normal()\nif z > 6:\n    z = [1, 2][z]\nz > 6"


def test_a_steered_failure_near_the_end_leaves_an_answer(kiln):
    formula = "x = sum(normal() for _ in range(4)) / 2\n[x > 4.5, sqrt(abs(x - 4.8) - 1e-4)]"
    for seed in range(150):
        assert auto(kiln, formula, samples=2e4, seed=seed)["samples"] <= 2e4


@pytest.mark.parametrize("samples", [1536, 2000, 3000, 8192])
@pytest.mark.parametrize("method", ["vegas", "rare", "auto"])
def test_few_samples_survive_a_failure_in_a_tail(kiln, method, samples):
    answer = auto(kiln, "sqrt(1 + 0.15 * normal())**2", method=method, samples=samples)
    assert abs(answer["mean"] - 1) < 5 * answer["std_error"]


def test_a_steered_sample_that_fails_stops_only_rare(kiln):
    assert warnings(auto(kiln, FAILS_FAR_OUT))["steering_failed"]["line"] == 3
    problem = kiln.post("montecarlo", {"formula": FAILS_FAR_OUT, "method": "rare"}).json()
    assert (problem["code"], problem["line"]) == ("sample_error", 3)


@pytest.mark.parametrize("method", ["vegas", "rare", "auto"])
def test_a_failure_in_a_tail_that_nothing_asks_for_costs_nothing(kiln, method):
    answer = auto(kiln, "sqrt(1 + 0.14 * normal())**2", method=method)
    assert abs(answer["mean"] - 1) < 5 * answer["std_error"] and not answer["warnings"]
