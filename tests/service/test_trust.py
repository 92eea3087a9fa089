"""An estimate is right, or it says so. bench/trust.py runs the whole battery, at many seeds."""

import math

import pytest
from scipy import stats

from tests.battery import PROBLEMS, bends, cases, causes, peaks, rounding, series, stakes
from tests.battery.problem import tail
from tests.service.estimates import auto, warnings

RIGHT = [
    "Genz Gaussian, 8 draws",
    "Genz discontinuous, 2 draws",
    "a rare step on a slope",
    "ball, 20 draws",
    "linear limit state at 3, 64 draws",
    "linear limit state at 6, 50 draws",
    "four branches at 5",
    "two causes",
    "series of 40 sums",
    "a thin band",
    "two mirrored peaks, 16 draws",
    "a digital's delta by bumping",
    "a claim thinned twice",
    "Planck's law in hertz",
    "two causes in unlike units",
    "either side of a sum",
    "parallel of 4 parts, and a mean",
    "parallel of 12 parts",
    "3 out of 10",
    "2 out of 30",
    "two rare counts at once",
    "a Poisson number of shots at a small target",
    "a few draws at a narrow window",
    "a bridge network",
    "a bridge of loaded parts",
    "a fault tree of unlike parts",
    "an exceedance curve",
    "a constant beside a tail",
    "a walk against its drift",
    "a year's claims",
    "Asian call at 130, 64 draws",
    "calls at five strikes",
    "lognormal of sigma 4",
    "Pareto of index 1.5",
    "a fast decay",
    "two scales",
    "a spike on a slope",
    "a near blast on a random strength",
    "a steep load in a limit state",
    "a steep load, scaled",
    "a steep load, safety factor",
    "a steep load with noise",
    "a lognormal near 0",
    "a fragility curve",
    "two parts that nearly always work",
    "two banks of parts that nearly always work",
    "two counts that are rarely 0",
    "a costly class, 9 draws",
    "a costly class with a lower mean",
    "a costly class with a random limit",
    "a costly class, scaled and low",
    "a costly class, scaled and shifted",
    "a costly class with a larger divisor",
    "one costly loan of 20",
    "one costly loan of 40",
    "a beta of a tiny shape",
    "a gamma of a tiny shape",
    "two of 4 arrivals coincide",
    "three named arrivals",
    "either of two normals meets a third",
    "a coincidence or a fault",
    "a coincidence or an overload",
    "two points meet, or a fault",
    *(problem.name for problem in series.HARMLESS + rounding.PROBLEMS + bends.FAR + bends.HARMLESS),
    *(problem.name for problem in bends.PEAKS),
]
HEAVY = ["a far bound", "1 / u", "1 / u among 20 draws", "a whole half line", "a ratio of normals"]


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.heavy
def test_auto_is_right_and_does_not_warn(kiln, name):
    answer = auto(kiln, PROBLEMS[name].formula)
    assert not any(v.wrong or v.warned for v in PROBLEMS[name].judge(answer)), answer


def test_a_loose_tolerance_trains_no_grid_that_steering_makes_needless(kiln):
    answer = auto(kiln, "prod(uniform() for _ in range(100))", rel_error=0.05, samples=5e7)
    assert answer["stopped"] == "tolerance" and answer["samples"] < 1e6
    assert abs(answer["mean"] - 0.5**100) < 4.5 * answer["std_error"]


def test_the_interval_of_a_few_hits_allows_for_their_skewness(kiln):
    def width(formula):
        answer = kiln.estimate(formula, samples=1e6)
        return (answer["ci95"][1] - answer["mean"]) / answer["std_error"]

    assert width("uniform() < 0.3") == pytest.approx(1.96, abs=1e-3)
    assert 2.05 < width("uniform() < 4e-5") < 2.3


def test_a_blind_branch_is_named_beside_a_near_miss_on_another_line(kiln):
    formula = "near = poisson(1e-30)\n" + PROBLEMS["a walk that keeps its flag"].formula
    answer = auto(kiln, formula + " + near", samples=1e5)
    assert {1, 7} <= {warning.get("line") for warning in answer["warnings"]}


def test_the_error_is_no_smaller_than_the_rounding_of_the_mean(kiln):
    for seed in range(10):
        answer = auto(kiln, "normal(9192631770, 0.01)", rel_error=0.01, samples=None, seed=seed)
        assert abs(answer["mean"] - 9192631770) < 4.5 * answer["std_error"] < 1e-3


@pytest.mark.parametrize("event", ["max(chain(), chain()) < 10", "min(-chain(), -chain()) > -10"])
def test_redundant_chains_of_parts_are_warned_of(kiln, event):
    chain = "def chain(): return min(exponential(1e5), exponential(1e6), exponential(1e7))\n"
    assert "unseen_branch" in warnings(auto(kiln, chain + event))
    assert not auto(kiln, chain + "max(chain(), chain()) < 1e4")["warnings"]


def test_a_large_choice_in_float32_is_searched_too(kiln):
    data = [1] * 4999 + [1e12]
    answer = auto(kiln, "min(choice(data, size=3)) + uniform()", data=data, dtype="float32")
    assert abs(answer["mean"] - 9.5) < 4.5 * answer["std_error"] < 1


def test_a_cause_is_found_among_draws_that_no_component_learns(kiln):
    answer = auto(kiln, "max(normal(size=1500)) > 6", samples=1.5e5)
    assert abs(answer["mean"] - 1500 * tail(6)) < 4.5 * answer["std_error"] < 400 * tail(6), answer


@pytest.mark.parametrize(
    "problem",
    causes.REACHED + cases.REACHED + stakes.REACHED + peaks.PROBLEMS,
    ids=lambda problem: problem.name,
)
@pytest.mark.heavy
def test_a_cause_with_no_comparison_of_its_own_is_kept(kiln, problem):
    for seed in range(3):
        answer = auto(kiln, problem.formula, rel_error=0.02, samples=None, seed=seed)
        assert not any(v.wrong or v.warned for v in problem.judge(answer)), answer


@pytest.mark.parametrize("name", HEAVY)
def test_a_mean_out_of_reach_is_called_so(kiln, name):
    assert "heavy_tail" in warnings(auto(kiln, PROBLEMS[name].formula))


@pytest.mark.parametrize("method", ["plain", "sobol", "auto"])
def test_a_lognormal_gets_no_warning(kiln, method):
    for seed in range(10):
        assert not auto(kiln, "exp(normal())", method=method, seed=seed)["warnings"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_tolerance_is_met_with_both_causes(kiln, dtype):
    problem = PROBLEMS["two causes"]
    for seed in range(5):
        answer = auto(kiln, problem.formula, rel_error=0.05, samples=None, seed=seed, dtype=dtype)
        assert (answer["method"], answer["stopped"]) == ("rare", "tolerance")
        assert not problem.judge(answer)[0].wrong


@pytest.mark.parametrize("method", ["vegas", "rare", "auto"])
def test_weights_do_not_collapse_or_blur_a_constant(kiln, method):
    answer = kiln.estimate("[0.1, sum(normal() for _ in range(64)) > 24]", method=method)
    assert (answer["mean"][0], answer["std_error"][0]) == (0.1, 0)
    assert abs(answer["mean"][1] - tail(3)) < 5 * answer["std_error"][1] < tail(3)


@pytest.mark.parametrize(
    "event,exact",
    [
        ("gamma(0.3, 2) > 35", stats.gamma.sf(35, 0.3, scale=2)),
        ("gamma(400, 1) < 300", stats.gamma.cdf(300, 400)),
        ("beta(2, 5) < 1e-5", stats.beta.cdf(1e-5, 2, 5)),
        ("beta(1, 1e-8) < 0.5", -math.expm1(1e-8 * math.log(0.5))),
        ("beta(1e-7, 3) > 0.2", stats.beta.sf(0.2, 1e-7, 3)),
        ("beta(2, 1e9) > 2e-8", stats.gamma.sf(20, 2)),
        ("standard_t(2.5) < -1e3", stats.t.cdf(-1e3, 2.5)),
        ("poisson(2) >= 17", stats.poisson.sf(16, 2)),
        ("binomial(400, 0.3) <= 70", stats.binom.cdf(70, 400, 0.3)),
        ("exponential() > 25", math.exp(-25)),
        ("integers(0, 10**9) < 3", 3e-9),
        ("normal() > 12", tail(12)),
    ],
)
def test_rare_draws_agree_with_scipy_far_out(kiln, event, exact):
    answer = kiln.estimate(event, method="rare", samples=3e5)
    assert abs(answer["mean"] - exact) < 5 * answer["std_error"] < 0.1 * exact


def test_large_counts_and_shapes_are_steered_rightly(kiln):
    draws = {
        "gamma(2000, 1)": stats.gamma(2000),
        "poisson(5e4)": stats.poisson(5e4),
        "binomial(9000, 0.7)": stats.binom(9000, 0.7),
        "beta(500, 4000)": stats.beta(500, 4000),
        "standard_t(500)": stats.t(500),
    }
    for draw, law in draws.items():
        level = law.isf(1e-7)
        answer = kiln.estimate(f"{draw} > {float(level)}", method="rare", samples=1e6)
        assert abs(answer["mean"] - law.sf(level)) < 5 * answer["std_error"] < 3e-9, draw


def test_a_count_that_was_always_0_is_named(kiln):
    answer = kiln.estimate("z = normal()\nz + 1e9 * poisson(1e-8)")
    assert warnings(answer)["unseen_branch"]["line"] == 2


@pytest.mark.parametrize(
    "name",
    [
        "a small target after a random drift",
        "a population that seldom survives",
        "a window in every period",
        "the nearest of five lines",
        "two of 8 arrivals coincide",
        "a curved window or a fault",
        "a window in three draws, or a fault",
        "a costly window in three draws",
        cases.MANY_OUTPUTS.name,
        *(
            problem.name
            for problem in causes.HALF_REACHED + cases.HALF_REACHED + stakes.HALF_REACHED
        ),
    ],
)
@pytest.mark.heavy
def test_what_the_search_loses_is_warned_of(kiln, name):
    problem = PROBLEMS[name]
    for seed in range(4):
        verdicts = problem.judge(auto(kiln, problem.formula, seed=seed))
        assert all(verdict.warned or not verdict.wrong for verdict in verdicts), seed


@pytest.mark.parametrize(
    "name,seed",
    [
        ("a fault or the greatest of 5 sums", 1013),
        ("a fault or the greatest of 5 sums", 1041),
        ("many small loans and two large ones", 1021),
        ("many small loans and two large ones", 1037),
        ("four pumps in any month, by and", 1008),
        ("four pumps in any month, by and", 1055),
        ("the tail of a truncated normal", 1043),
        ("many small loans and two large ones", 138),
        ("a flood after the year's claims", 108),
        ("a default after the year's claims", 118),
        ("a carry", 42),
        ("a royal flush", 65),
        ("a control chart's false alarm", 191),
        ("a walk that never breaks", 1051),
        ("a default after the year's claims", 4),
        ("a missed diagnosis or a fault", 8),
        ("forty low rolls or a fault", 23),
        ("forty low rolls or a fault", 1010),
        ("two sharp modes in 5 draws", 1050),
        ("a remote class of losses, last of 22", 2007),
        ("a remote class of operational losses", 32),
        ("a remote class of operational losses", 182),
        ("a risk register with one remote row", 12),
        ("the weakest of 20 picks, with noise", 61),
    ],
)
@pytest.mark.heavy
def test_an_unlucky_search_is_right_or_warned_of(kiln, name, seed):
    problem = PROBLEMS[name]
    (verdict,) = problem.judge(auto(kiln, problem.formula, seed=seed))
    assert verdict.warned or not verdict.wrong


@pytest.mark.parametrize(
    "name",
    [
        "a choice that catches up",
        "a case of two conditions that catches up",
        "a window at three marks",
        "a test's chance of a miss",
        "the greater of two, sorted",
        "a rare and skewed loss",
        "a rare loss that fails far out",
        "the least of three picks, with an outlier",
        "the fastest of 4 replicas",
        "the weakest of 20 picks, with noise",
        "a rare jump by rounding",
        "many small loans and two large ones",
        "a fall or a crash in any month",
        "a sum of five poles",
        "a choice of three models",
        "a coincidence or a fault",
        "a window in every period",
        "two sharp modes in 5 draws",
        "a fragility curve far out",
        "twenty bets that must all win",
    ],
)
def test_each_part_of_the_search_works_on_a_smaller_budget(kiln, name):
    (verdict,) = PROBLEMS[name].judge(auto(kiln, PROBLEMS[name].formula, samples=3e5))
    assert verdict.warned or not verdict.wrong


@pytest.mark.heavy
def test_iterations_beyond_the_steered_draws_are_warned_of(kiln):
    answer = auto(kiln, causes.TOO_LONG.formula, seed=2)
    assert "more iterations" in warnings(answer)["unseen_branch"]["detail"]


@pytest.mark.parametrize("seed", [68, 78])
def test_vegas_keeps_the_edges_of_a_narrow_step(kiln, seed):
    claims = [2e9 if i == 7777 else 1000 + i % 97 * 100 for i in range(20000)]
    answer = auto(kiln, "claims[integers(0, 20000)] * uniform()", seed=seed, claims=claims)
    assert abs(answer["mean"] - sum(claims) / 40000) < 4.5 * answer["std_error"]


def test_a_remainder_of_a_loops_counter_is_no_period(kiln):
    formula = """
x = 0
for month in range(100):
    if month % 25 == 0:
        x += normal()
    if x > 40:
        break
x > 10"""
    answer = auto(kiln, formula, samples=3e5)
    assert abs(answer["mean"] - tail(5)) < 4.5 * answer["std_error"] and not answer["warnings"]


@pytest.mark.parametrize("seed", [11, 24])
@pytest.mark.heavy
def test_a_run_that_the_search_reached_in_an_unlikely_way_is_warned_of(kiln, seed):
    formula = """
missed = 0
down = uniform() < 1e-6
for _ in range(30):
    missed = missed + 1 if uniform() < 0.05 else 0
    if missed >= 6:
        down = True
down"""
    answer = auto(kiln, formula, seed=seed, rel_error=0.05, samples=3e7)
    assert "unseen_branch" in warnings(answer)


def test_a_cause_in_one_late_place_is_not_taken_for_a_loop(kiln):
    formula = "a = sum(uniform(size=200)); b = sum(normal(size=4)); c = sum(uniform(size=60))\n"
    answer = auto(kiln, formula + "b + 1e-9 * (a + c) > 11", samples=5e5)
    assert abs(answer["mean"] - tail(5.5)) < 4.5 * answer["std_error"] and not answer["warnings"]


@pytest.mark.parametrize("event,chance", [("t[0] > 0", 1), ("uniform() < 0.3", 0.3)])
def test_a_single_peak_beside_a_common_condition_is_not_called_lone(kiln, event, chance):
    weight = "t = normal(size=5); w = exp(-0.5 * sum((t - 0.8)**2) / 0.05**2)\n"
    answer = auto(kiln, weight + f"E(w * ({event})) / E(w)")
    assert abs(answer["mean"] - chance) < 0.02
    assert list(warnings(answer)) == (["no_variation"] if chance == 1 else [])


@pytest.mark.parametrize("problem", series.COSTLY, ids=lambda problem: problem.name)
def test_a_rare_series_or_a_tiny_bump_is_right_or_warned_of(kiln, problem):
    answer = auto(kiln, problem.formula, samples=3e5)
    (verdict,) = problem.judge(answer)
    assert verdict.warned or not verdict.wrong, answer


@pytest.mark.parametrize(
    "name,line", [("a walk that keeps its flag", 6), ("a penalty's slope by a tiny bump", 3)]
)
def test_a_blind_branch_is_named_by_its_line(kiln, name, line):
    answer = auto(kiln, PROBLEMS[name].formula, samples=1e5)
    assert warnings(answer)["unseen_branch"]["line"] == line


def test_lost_windows_are_left_to_plain_samples(kiln):
    """The search finds one window of ten, so the error comes from plain samples in the others."""
    formula = "uniform(0, 10) % 1 < 3e-5"
    answers = [auto(kiln, formula, seed=seed) for seed in range(4)]
    assert all(answer["std_error"] < 2 * math.sqrt(3e-5 / 1e6) for answer in answers)


def test_a_line_is_named_once(kiln):
    formula = "def f(x):\n return x > 5\ndef g(x):\n return x > 5\n"
    formula += "f(normal()) + g(normal()) + f(normal())"
    assert [w["line"] for w in kiln.estimate(formula)["warnings"] if "line" in w] == [2, 4]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_steered_pair_of_unlike_faults_has_the_right_weight(kiln, dtype):
    formula = (
        "a = uniform() < 1e-4; b = normal() > 4; c = normal() > normal(5, 1)\n"
        "d = exponential() > 9\na * b + c * d"
    )
    answer = auto(kiln, formula, samples=4e5, dtype=dtype)
    exact = 1e-4 * tail(4) + tail(5 / math.sqrt(2)) * math.exp(-9)
    assert abs(answer["mean"] - exact) < 4 * answer["std_error"] < 0.1 * exact
    assert not answer["warnings"]


def test_a_near_miss_is_named_by_its_line(kiln):
    formula = "z = normal()\nloss = 1e9 if z > 5 else 0\nz + loss"
    assert warnings(kiln.estimate(formula))["unseen_branch"]["line"] == 2
    assert not kiln.estimate(formula.replace("z > 5", "z > 50"))["warnings"]


@pytest.mark.parametrize("method", ["plain", "sobol", "vegas", "rare", "auto"])
def test_advice_does_not_name_the_method_that_failed(kiln, method):
    answer = kiln.estimate("normal() / normal()", method=method)
    assert answer["warnings"]
    assert not any(f"method={method}" in warning["detail"] for warning in answer["warnings"])
