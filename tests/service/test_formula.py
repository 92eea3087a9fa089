"""The formula language means what Python means, and says what is wrong with the rest."""

import json
import math
import os
import subprocess

import numpy as np
import pytest

from tests.harness import BUILD, MODELS, Daemon, model
from tests.nvrtc import compiled
from tests.service.programs import CONSTANTS, run_in_cpython, write_program

SEEDS = int(os.environ.get("KILN_PROGRAMS", 300))


def test_random_programs_agree_with_cpython(kiln):
    for seed in range(SEEDS // 10 if kiln.backend == "cuda" else SEEDS):
        program = write_program(seed)
        reply = kiln.post(
            "montecarlo", {"formula": program, "constants": CONSTANTS, "samples": 200, "seed": 1}
        )
        assert reply.status == 200, f"{reply.body}\n{program}"
        means = np.reshape(reply.json()["mean"], (4, -1))
        expected = [run_in_cpython(program, draw) for draw in range(4)]
        np.testing.assert_allclose(
            means / means[:, :1], expected, 1e-10, 1e-10, err_msg=f"{seed}\n{program}"
        )


@pytest.mark.parametrize("hidden", ["0", "uniform() * 0"], ids=["folded", "at run time"])
@pytest.mark.parametrize(
    "program",
    [
        "[-(z + 2)**2, (z + 2)**-1, 2**(z + 3)**2, (z - 7) // 2, (z - 7) % 3, "
        "(z + 1) // 0.1, (z + 1) % 0.1, (z + 10)**(z + 15), "
        "(z + 2)**1.5]",
        "v = z + 0.7\n[sqrt(v), cbrt(v), exp(v), expm1(v), log(v), log(v, 3), log1p(v), "
        "log2(v), log10(v), pow(v, v), sin(v), cos(v), tan(v)]",
        "v = z + 0.7\n[asin(v), acos(v), atan(v), atan2(v, -1), sinh(v), cosh(v), tanh(v), "
        "erf(v), erfc(v), lgamma(v), hypot(v, 2, 3), float(v)]",
        "[round(z + 2.5), round(z + 3.5), int(z - 2.7), "
        "z or 5, z + 3 and 4, 1 < z + 2 < 2, pi, e, 1_000, .5e1, prod([z + 2, 3]), sum([1], "
        "z + 1)]",
        "x = [z + i for i in range(100)]\nfor i in range(1, 100): x[i] += x[i - 1]\n[x[-1], "
        "max(x[:50]), min(v for v in x if v > 7)] + x[3::40]",
        "A = [[z + i * j for j in range(3)] for i in range(2)]\nA[1][2] = 9\nA[0] = A[1][::-1]\n"
        "[v for row in A for v in row]",
        "L = [[1], [z + 2, 3], [4, 5, 6]]\n[sum(row) for row in L] + [len(L[2]), L[1][0]]",
        "[sum([z + 1] * i) for i in range(0, 80, 2)]",
        "t = z\nfor i in range(40): t += len([0] * i)"
        + "\n" * 30
        + "for j in range(10**5): t += 1\n[t]",
        "[max([z][1:], default=7), min([z], default=7), sum([z], start=2), prod([3], start=z + 2)]",
        "n = 1\nwhile n < 50: n *= 3\n[len([z] * n)]",
        "a, b = [z, 1], [2, 3]\nfor _ in range(41):\n    a[0] += b[1]\n    a, b = b, a\na + b",
        "old = [z] * 3\nfor _ in range(99):\n    new = [0] * 3\n    new[1] = old[1] + 1\n"
        "    old = new\nold",
        "h = [z, 0]\ndef count(k): h[k] += 1\nfor i in range(99): count(i % 2)\nh",
        "def apply(f, v, times=2):\n    'Twice.'\n    for _ in range(times): v = f(v)\n"
        "    return v, [v]\ndef twice(v): return 2 * v\na, (b,) = apply(twice, v=z + 1)\n[a, b]",
        "def first(v):\n    while True:\n        v += 1\n        if v > 3: return v\n"
        "while True:\n    k = first(z)\n    if k: break\n[k]",
        "σ = z + 2; e = σ \\\n  + 1\nmax = (3,\n  # both\n  4)\n[σ, e, max[1]]",
    ],
    ids=lambda text: text[:30],
)
def test_it_means_what_python_means(kiln, program, hidden):
    body, _, last = program.rpartition("\n")
    names = {**vars(math), "z": 0}
    exec(body, names)
    expected = [float(value) for value in eval(last, names)]
    assert kiln.estimate(f"z = {hidden}\n{program}", samples=2)["mean"] == pytest.approx(
        expected, rel=2e-15
    )


def test_constants(kiln):
    formula = (
        "x = [0] * (n if wide else 1)\nK += 1\ntable[0] = 5\n[len(x), K, table[integers(0, 1)], "
        "sum(table), top > 1e308]"
    )
    constants = {"wide": True, "n": 3, "K": 1, "table": [1, 2], "top": math.inf}
    assert kiln.estimate(formula, constants=constants)["mean"] == [3, 2, 5, 7, 1]
    many = {f"k{i}": i for i in range(300)}
    total = " + ".join(f"k{i} * (u < 2)" for i in range(300))
    assert kiln.estimate(f"u = uniform()\n{total}", constants=many, samples=2)["mean"] == sum(
        many.values()
    )
    assert (
        kiln.estimate("sum(big) + big[-1]", constants={"big": [2] * 50_000}, samples=2)["mean"]
        == 100_002
    )


def test_float32_rounds_but_counts_exactly(kiln):
    formula = (
        "u = uniform() * 0\n"
        "[u + 1 + 1e-9 - 1, u + 0.1, sum(i - 2**25 for i in range(2**25, 2**25 + 100))]"
    )
    assert kiln.estimate(formula, dtype="float32", samples=2)["mean"] == [
        0,
        float(np.float32(0.1)),
        4950,
    ]


def test_float32_counts_the_steps_that_python_would(kiln):
    answer = kiln.estimate(
        "len(range(int(T / dt)))", constants={"T": 1, "dt": 0.001}, dtype="float32"
    )
    assert answer["mean"] == 1000


def test_the_longest_list(kiln):
    answer = kiln.estimate(
        "x = [uniform() for _ in range(4096)]\nx[integers(0, 4096)]", samples=500
    )
    assert abs(answer["mean"] - 0.5) < 0.06


TWINS = "a0 = []; b0 = []\n" + "".join(
    f"{v}{i + 1} = [{v}{i}] * 10 + [[[], []]]\n" for i in range(30) for v in "ab"
)
DOUBLING = "def f0(x): return sin(x)\n" + "".join(
    f"def f{i + 1}(x): return f{i}(f{i}(x))\n" for i in range(40)
)


@pytest.mark.parametrize(
    "formula,line,column,says",
    [
        ("uniform()^2", 1, 10, "**"),
        ("x = 1\r\nmath.exp(x)", 2, 1, "`exp`"),
        ("import math\n1", 1, 1, "built in"),
        ("sigma = 1\nsigm", 2, 1, "`sigma`"),
        ("ε = 1; ε + K", 1, 12, "constants"),
        ("random()", 1, 1, "uniform()"),
        ("gamma(2.5)", 1, 1, "lgamma"),
        ("µ = 1; µ", 1, 1, "μ"),
        ("asinh(1)", 1, 1, "hypot"),
        ("2x", 1, 1, "*"),
        ("1 − 2", 1, 3, "U+2212"),
        ("x = 1y = 2", 1, 5, "not a number"),
        ("x = normal()x * 2", 1, 13, "--data-binary"),
        ("# x = 1 x", 1, 1, "--data-binary"),
        ("x = normal()", 1, 1, "last line"),
        ("exp(1", 1, 6, "`)`"),
        ("if 1:\n2", 2, 1, "Indent"),
        ("exp(1, 2)", 1, 1, "1 argument"),
        ("def f(x): return f(x)\nf(1)", 1, 18, "itself"),
        ("def f(x):\n    if x: return 1\nf(uniform())", 1, 1, "Every way"),
        ("if uniform() < 0.5: y = 1\ny", 2, 1, "may have no value"),
        ("x = 1\nx = [1]\n1", 2, 1, "one type"),
        ("x = [1]\nx.append(2)\n1", 2, 1, "[0] * n"),
        ("[0] * poisson(3)", 1, 1, "depends on a draw"),
        ("[1, 2] / 2", 1, 1, "for x in"),
        ("a = [0]; b = a; b[0] = 1; a[0]", 1, 17, "a[:]"),
        ("a = b = [0]; a[0] = 1; b[0]", 1, 14, "a[:]"),
        ("def f(v): v[0] = 1\na = [0]\nf(a)\na[0]", 1, 11, "a[:]"),
        ("A = [[0] * 2] * 2\nA[0][0] = 1\n1", 2, 1, "twice"),
        ("a = [0]; b = [1]\nfor _ in range(99):\n    a[0] += 1\n    b = a\nb[0]", 3, 5, "a[:]"),
        ("x = [1, 2]\nfor v in x:\n    x[1] = 5\n    x = [0, v]\n1", 2, 10, "x[:]"),
        (
            "a = [0]; b = [0]\nfor _ in range(99):\n    a[0] += 1; a = [0]; a[0] = 5; b = a\n1",
            3,
            5,
            "a[:]",
        ),
        (
            "a = [0]; b = [0]; c = [0]\nfor _ in range(99): c = b; b = a\nb = [1]\na[0] = 7\n1",
            4,
            1,
            "`c`",
        ),
        ("m = [[1], [2]]\ndef f(): m[0] = [9]; return 0\nm[0][f()]", 2, 10, "row"),
        (
            "a = [0]\ndef f(): a[0] += 1; return a\n[f() for _ in range(99)][0][0]",
            None,
            None,
            "copy",
        ),
        (TWINS + "len([a30, b30])", None, None, "too large"),
        ("[0] * 4097", 1, 1, "4096"),
        ("a = [0] * 3000\nb = [0] * 3000\n1", 2, 1, "4096"),
        ("[0] * 1025", 1, 1, "1024"),
        ("[[1]]", 1, 1, "flat"),
        ('x = {"a": 1}\n1', 1, 5, "last line"),
        ("break\n1", 1, 1, "inside a loop"),
        ("(" * 9999 + "1", 1, 201, "nests"),
        ("1" + " " * 65536, 1, 1, "65536"),
        (DOUBLING + "f40(uniform())", None, None, "too large"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_point_and_advise(front, formula, line, column, says):
    place = {"line": line, "column": column} if line else {}
    front.post("montecarlo", {"formula": formula}).problem(422, "formula_error", says, **place)


def test_text_as_people_save_it(front):
    for text in [
        "\ufeffx = 2\r\n\r\nif x:\r\n\tx += 1\r\nx\r\n",
        "x = 3\rx",
        "\n    x = 3  # größer\n    x\n  ",
    ]:
        assert front.post("montecarlo", text, samples=2).ok().json()["mean"] == 3
    assert front.estimate(["x = 3", "x"])["mean"] == 3
    front.post("montecarlo", "1 # größer".encode("latin-1")).problem(422, "formula_error", "UTF-8")


@pytest.mark.parametrize(
    "formula,line,says",
    [
        ("x = [1, 2]\nx[integers(0, 3)]", 2, "outside a list"),
        ("x = [1, 2]\n\nx[uniform()]", 3, "fraction"),
        ("x = [1]\nx[5]", 2, "outside"),
        ("normal(0, -uniform())", 1, "impossible"),
        ("u = uniform()\npoisson(u / 0)", 2, "impossible"),
        ("binomial(2.5, 0.5)", 1, "impossible"),
        ("max(1 for _ in range(poisson(1)))", 1, "nothing"),
        ("sum(1 for _ in range(uniform()))", 1, "fraction"),
        ("x = 1\nwhile True: pass\nx", 2, "steps"),
        ("sqrt(uniform() - 0.1)", None, "NaN"),
    ],
)
def test_failed_samples(kiln, formula, line, says):
    kiln.post("montecarlo", {"formula": formula, "samples": 100, "seed": 1}).problem(
        422, "sample_error", says, line=line
    )


def test_the_step_limit_is_a_million(kiln):
    formula = "t = uniform() * 0\nfor _ in range(n): t += 1\nt"
    assert kiln.estimate(formula, constants={"n": 10**6}, samples=2)["mean"] == 10**6
    kiln.post(
        "montecarlo", {"formula": formula, "constants": {"n": 10**6 + 1}, "samples": 2}
    ).problem(422, "sample_error", sample=0)


@pytest.mark.parametrize("method", ["plain", "sobol"])
def test_the_first_failed_sample_is_named(kiln, front, method):
    request = {"formula": "log(uniform() - 2e-5)", "method": method, "seed": 3, "samples": 2**21}
    sample = kiln.post("montecarlo", request).problem(422, "sample_error")["sample"]
    front.post("montecarlo", request).problem(422, "sample_error", sample=sample)
    if method == "plain":
        kiln.post("montecarlo", {**request, "samples": sample}).ok()
        kiln.post("montecarlo", {**request, "samples": sample + 1}).problem(422, "sample_error")


def test_a_slow_sample_cannot_hang_a_worker(backend):
    formula = "x = uniform()\nfor _ in range(999_999):\n" + "    x = lgamma(x + 3)\n" * 30 + "x"
    with Daemon("--hang-timeout", 1, backend=backend) as daemon:
        daemon.post("montecarlo", formula, samples=2).problem(422, "sample_error", "--hang-timeout")
        long_sums = "sum(sum(c[: integers(99_000, 100_000)]) for _ in range(10**5))"
        reply = daemon.post("montecarlo", {"formula": long_sums, "constants": {"c": [1] * 10**5}})
        reply.problem(422, "sample_error", "--hang-timeout")
        assert daemon.works() and daemon.worker()["restarts"] == 0


def kernel_text(**request):
    return subprocess.check_output(BUILD / "tests/emit-kernel", input=json.dumps(request).encode())


def assert_compiles(architecture, **request):
    compiled(kernel_text(**request), architecture)


@pytest.mark.parametrize("method", ["plain", "sobol", "vegas"])
def test_many_unrolled_draws_share_their_code(method):
    def size(groups):
        formula = f"any(abs(mean(normal(size=5))) > 2 for _ in range({groups}))"
        return len(compiled(kernel_text(formula=formula, method=method), "sm_90"))

    assert size(25) < 2 * size(9)


@pytest.mark.parametrize("name", MODELS)
def test_nvrtc_compiles_the_examples(name):
    inputs = model(name)[0]
    formula, constants = inputs.pop("formula"), inputs.pop("constants")
    for method, dtype, architecture in [
        ("plain", "float32", "sm_75"),
        ("sobol", "float64", "sm_90"),
        ("vegas", "float32", "sm_120"),
        ("rare", "float64", "sm_80"),
    ]:
        assert_compiles(
            architecture, formula=formula, constants=constants | inputs, method=method, dtype=dtype
        )


@pytest.mark.parametrize("seed", range(8))
def test_nvrtc_compiles_random_programs(seed):
    assert_compiles(
        "sm_90",
        formula=write_program(seed),
        constants=CONSTANTS,
        dtype=["float32", "float64"][seed % 2],
    )


def test_a_kernel_holds_no_constant_and_nothing_of_the_text():
    fields = model("asian_loop")[0]
    changed = {"S0": 1, "K": 0.5, "r": 0, "sigma": 3, "steps": 7}
    assert kernel_text(**fields) == kernel_text(formula=fields["formula"], constants=changed)
    assert b"secret" not in kernel_text(formula='secret = normal()  # secret\n{"secret": secret}')
