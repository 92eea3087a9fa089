"""Float32 products that are large enough to run on an H100's half-precision units."""

import numpy as np
import pytest

N = 2048


@pytest.fixture
def gpu(kiln):
    if kiln.backend != "cuda":
        pytest.skip("only a GPU splits")
    return kiln


def error_of(result, a, b):
    """Beside the size of each value's own terms, so that small rows count as much as large."""
    a, b = a.astype("float64"), b.astype("float64")
    return np.sqrt(np.mean(((result - a @ b) / (abs(a) @ abs(b))) ** 2))


def scaled(rng, shape, decades):
    return (10 ** rng.uniform(-decades, decades, shape)).astype("float32")


DATA = {
    "normal": lambda rng, a, b: (a, b),
    "positive": lambda rng, a, b: (abs(a), abs(b)),
    "scaled lines": lambda rng, a, b: (
        a * scaled(rng, (len(a), 1), 15),
        b * scaled(rng, len(a), 15),
    ),
    "scaled depths": lambda rng, a, b: (a * (s := scaled(rng, len(b), 9)), b / s[:, None]),
    "denormal": lambda rng, a, b: (a * np.float32(1e-40), b * np.float32(1e30)),
}


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(("side", "depth"), [(N, N), (2 * N, 384)])
def test_as_accurate_as_the_plain_product(gpu, rng, kind, side, depth):
    a, b = (rng.standard_normal(shape, "float32") for shape in [(side, depth), (depth, side)])
    a, b = DATA[kind](rng, a, b)
    full, strict = (gpu.form("matmul", a=a, b=b, precision=p).array() for p in ("full", "strict"))
    assert error_of(full, a, b) <= error_of(strict, a, b)
    is_split = "H100" in gpu.worker()["device"] and kind != "scaled depths"
    assert not is_split or not np.array_equal(full, strict)


@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
def test_transposes_edges_and_scales(gpu, rng, transpose_a, transpose_b):
    a, b, c = (
        rng.integers(-40, 41, shape).astype("float32")
        for shape in ((2, 2049, 1001), (2, 1001, 2101), 2101)
    )
    sent = {
        "a": a.swapaxes(1, 2).copy() if transpose_a else a,
        "b": b.swapaxes(1, 2).copy() if transpose_b else b,
    }
    result = gpu.form(
        "matmul", **sent, c=c, alpha=2, beta=-1, transpose_a=transpose_a, transpose_b=transpose_b
    )
    assert np.array_equal(result.array(), 2 * a @ b - c)


@pytest.mark.parametrize("small_values", [0, 100, 10**5])
def test_the_identity_keeps_every_value(gpu, rng, small_values):
    a, identity = rng.standard_normal((N, N), "float32"), np.eye(N, dtype="float32")
    a.flat[rng.integers(0, a.size, small_values)] *= 10 ** rng.uniform(-30, -6, small_values)
    for result in (gpu.form("matmul", a=a, b=identity), gpu.form("matmul", a=identity, b=a)):
        assert np.all(abs(result.array() - a) <= 4 * np.spacing(abs(a)))


def test_a_term_of_two_small_values_counts_once(gpu):
    a, b = np.zeros((2, N, N), "float32")
    a[:, 0], b[1], a[5, 7:9], b[7:9, 9] = 1, 1, 2**-40, 2**-50
    expected = np.zeros((N, N))
    expected[5, 9] = 2**-89
    assert np.array_equal(gpu.form("matmul", a=a, b=b).array(), expected)


def test_non_finite_values_spoil_only_their_own_lines(gpu):
    a, b = np.ones((2, N, N), "float32")
    a[3, 4], b[5, 6] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(gpu.form("matmul", a=a, b=b).array(), a @ b)
