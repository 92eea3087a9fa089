"""An outlier among many rows of the user's data is found, however the row is drawn."""

import numpy as np
import pytest

from tests.service.estimates import auto

RANDOM = np.random.default_rng(1)
PRICES, AMOUNTS, SPEEDS = RANDOM.lognormal(size=(3, 100_000))
PRICES[777] = 1e6
SPEEDS[4444] = 1e-6
COLUMNS = {"prices": PRICES.tolist(), "amounts": AMOUNTS.tolist()}
TOTAL = (PRICES * AMOUNTS).mean()
PAIRED = "i = integers(0, 100000); prices[i] * amounts[i]"


def assert_right(kiln, formula, exact, tolerance, **fields):
    for seed in range(4):
        answer = auto(kiln, formula, rel_error=tolerance, samples=None, seed=seed, **fields)
        assert abs(answer["mean"] - exact) < 4.5 * answer["std_error"], answer
        assert not answer["warnings"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_paired_columns(kiln, dtype):
    assert_right(kiln, PAIRED, TOTAL, 0.02, dtype=dtype, **COLUMNS)


def test_columns_among_the_constants(kiln):
    prices, amounts = np.ceil([PRICES, AMOUNTS]).astype(int)  # constants may take only 1 MiB
    constants = {"prices": prices.tolist(), "amounts": amounts.tolist()}
    assert_right(kiln, PAIRED, (prices * amounts).mean(), 0.02, constants=constants)


def test_a_choice_of_a_row(kiln):
    rows = np.column_stack([PRICES, AMOUNTS]).tolist()
    assert_right(kiln, "row = choice(rows); row[0] * row[1]", TOTAL, 0.02, rows=rows)


@pytest.mark.heavy
def test_a_tolerance_waits_for_a_row_that_only_a_ratio_makes_extreme(kiln):
    formula = "i = integers(0, len(speeds)); 1 / speeds[i]"
    assert_right(kiln, formula, (1 / SPEEDS).mean(), 0.1, speeds=SPEEDS.tolist())


@pytest.mark.parametrize("column", [PRICES, np.sort(PRICES), 0 * PRICES, np.arange(100_000) % 2])
def test_each_row_keeps_its_chance(kiln, column):
    """Each replica's Sobol points fall on all of the rows equally often."""
    rows = np.arange(8192)
    answer = kiln.estimate(
        "i = integers(0, len(a)); [i, i % 2, i % 97, a[i] > 2]",
        a=column[rows].tolist(),
        method="sobol",
        samples=2**20,
    )
    exact = [rows.mean(), 0.5, (rows % 97).mean(), (column[rows] > 2).mean()]
    assert answer["mean"] == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "table[integers(0, 250), integers(0, 400)]",
        "choice(table[integers(0, 250)])",
        "table[int(250 * uniform()), int(400 * uniform())]",
    ],
)
@pytest.mark.parametrize(("samples", "level"), [(5e4, 0), (4e6, 0), (5e4, 1e5)])
def test_an_outlier_that_no_order_brings_forward_is_met_or_warned_of(kiln, formula, samples, level):
    table = (level + PRICES).reshape(250, 400).tolist()
    for seed in range(4):
        answer = auto(kiln, formula, table=table, rel_error=0.1, samples=samples, seed=seed)
        is_right = abs(answer["mean"] - level - PRICES.mean()) < 4.5 * answer["std_error"]
        assert is_right or answer["warnings"], answer
