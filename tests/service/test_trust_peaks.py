"""A likelihood with many narrow modes gets the right answer or a warning, and a ridge none."""

import numpy as np
import pytest
from scipy import special

from tests.service.estimates import auto

SINUSOID = """f = uniform(0.01, 1); a = normal(0, 5); b = normal(0, 5)
w = exp(-2 * sum((y - a * sin(2 * pi * f * t) - b * cos(2 * pi * f * t))**2))
E(w * f) / E(w)"""


def mean_frequency(times, values):
    """The amplitudes are integrated in closed form, and the frequency on a grid."""
    frequencies = np.linspace(0.01, 1, 50_001)
    phases = 2 * np.pi * np.outer(frequencies, times)
    basis = np.stack([np.sin(phases), np.cos(phases)], axis=1)
    precision = 4 * basis @ basis.transpose(0, 2, 1) + np.eye(2) / 25
    pull = 4 * basis @ values
    fit = np.einsum("fi,fi->f", pull, np.linalg.solve(precision, pull[..., None])[..., 0])
    return special.softmax((fit - np.log(np.linalg.det(precision))) / 2) @ frequencies


@pytest.mark.heavy
@pytest.mark.parametrize("data_seed", range(2))
def test_an_alias_of_a_frequency_is_found_or_warned_of(kiln, data_seed):
    random = np.random.default_rng(data_seed)
    times = random.choice(180, 20, replace=False) + random.normal(0, 0.02, 20)
    values = 2.5 * np.sin(2 * np.pi * 0.31 * times) + random.normal(0, 0.5, 20)
    exact, data = mean_frequency(times, values), {"t": times.tolist(), "y": values.tolist()}
    for seed in range(8):
        answer = auto(kiln, SINUSOID, rel_error=0.03, samples=5e6, seed=seed, **data)
        assert answer["warnings"] or abs(answer["mean"] - exact) < 4.5 * answer["std_error"], answer


@pytest.mark.parametrize("seed", range(3))
def test_the_points_of_a_ridge_are_not_taken_for_many_modes(kiln, seed):
    formula = """x = normal(); y = normal(); z = normal()
w = exp(-0.5 * ((x + y - 1) / 3e-4)**2 - 0.5 * (z / 0.01)**2)
E(w * x) / E(w)"""
    answer = auto(kiln, formula, seed=seed)
    assert abs(answer["mean"] - 0.5) < 4.5 * answer["std_error"] and not answer["warnings"]
