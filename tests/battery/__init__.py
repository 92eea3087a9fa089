"""Monte Carlo problems with exact answers, for tests/service/test_trust.py and bench/trust.py."""

from tests.battery import (
    cases,
    causes,
    events,
    finance,
    gaps,
    integrals,
    rounding,
    series,
    statistics,
    tails,
)

PROBLEMS = {
    problem.name: problem
    for family in (
        integrals,
        events,
        causes,
        cases,
        finance,
        series,
        statistics,
        gaps,
        tails,
        rounding,
    )
    for problem in family.PROBLEMS
}
