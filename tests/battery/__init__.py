"""Monte Carlo problems with exact answers, for tests/service/test_trust*.py and bench/trust.py."""

from tests.battery import (
    bends,
    cases,
    causes,
    events,
    finance,
    gaps,
    integrals,
    peaks,
    rounding,
    series,
    stakes,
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
        stakes,
        finance,
        series,
        statistics,
        gaps,
        tails,
        rounding,
        bends,
        peaks,
    )
    for problem in family.PROBLEMS
}
