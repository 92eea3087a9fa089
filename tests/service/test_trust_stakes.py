"""A large amount that no sample met is warned of, unless it showed or is switched off."""

import pytest

from tests.battery import PROBLEMS
from tests.service.estimates import auto, warnings


@pytest.mark.heavy
def test_a_huge_loan_beyond_the_steered_draws_is_warned_of(kiln):
    formula = "sum(exposures * (uniform(size=1100) < chances))"
    book = {"exposures": [1e4] * 1099 + [1e10], "chances": [0.01] * 1099 + [1e-6]}
    assert auto(kiln, formula, seed=2, samples=2e5, **book)["warnings"]
    assert not auto(kiln, formula, seed=2, samples=2e5, **{**book, "exposures": [1e4] * 1100})[
        "warnings"
    ]


@pytest.mark.parametrize(
    "formula",
    [
        "sum(poisson(rates) * losses)",
        "binomial(1, rates) @ losses",
        "sum(loss * lognormal(0, 0.3) for rate, loss in zip(rates, losses) if poisson(rate))",
    ],
)
@pytest.mark.heavy
def test_a_remote_row_of_a_table_too_long_to_search_is_warned_of(kiln, formula):
    def answer(last_rate, last_loss):
        table = {"rates": [0.01] * 1999 + [last_rate], "losses": [1e5] * 1999 + [last_loss]}
        return auto(kiln, formula, samples=2e4, **table)

    assert "method=rare" in warnings(answer(1e-9, 1e14))["unseen_branch"]["detail"]
    assert not answer(1e-9, 1e6)["warnings"]
    assert not answer(0.02, 1e8)["warnings"]


BOOK = "sum(lgd * ead * (uniform() < p) for p, lgd, ead in book)"
PRIZE = "loss = 1e12 if all(uniform(size=30) < 0.5) else 0\n"


@pytest.mark.parametrize(
    "formula,inputs",
    [
        (BOOK, {"book": [[0.01, 0.4, 1e6]] * 199 + [[1e-9, 0.4, 1e12]]}),
        (BOOK, {"book": [[0.01, 0.4, 1e6]] * 80 + [[1e-9, 0.4, 1e12]] * 120}),
        (PRIZE + "normal() + loss + 2 * max(loss - 1e6, 0)", {}),
        ("max(normal(), 0) + 1e20 * prod(integers(0, 2, size=60))", {}),
    ],
)
def test_with_no_search_a_stake_that_never_showed_is_warned_of(kiln, formula, inputs):
    answer = auto(kiln, formula, samples=5000, **inputs)
    assert any("large amount" in each["detail"] for each in answer["warnings"]), answer


@pytest.mark.parametrize(
    "formula,inputs",
    [
        (BOOK, {"book": [[0.01, 0.4, 1e6]] * 200}),
        ("poisson(rates) * losses", {"rates": [0.1] * 100, "losses": [1e5] * 99 + [1e8]}),
        ("max(normal(), 0) + (lognormal(20, 1) if stress else 0)", {"stress": 0}),
    ],
)
def test_a_stake_that_showed_or_is_switched_off_gets_no_warning(kiln, formula, inputs):
    assert not auto(kiln, formula, samples=5000, **inputs)["warnings"]


def test_a_jump_that_the_search_met_only_by_chance_is_warned_of(kiln):
    answer = auto(kiln, PROBLEMS["four pumps in any month, by a product"].formula, seed=5)
    assert "unseen_branch" in warnings(answer)
