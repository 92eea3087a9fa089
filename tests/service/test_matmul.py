from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest


@pytest.mark.parametrize("n", [1, 31, 999, 1020, 2000])
def test_small_integers_are_exact_at_awkward_sizes(kiln, rng, n):
    a, b = rng.integers(-8, 9, (2, n, n)).astype("float32")
    c = kiln.form("matmul", a=a, b=b).array()
    assert c.dtype == "float32" and np.array_equal(c, a.astype("float64") @ b)


@pytest.mark.parametrize(
    "left,right",
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((2, 0), (0, 3)),
        ((0, 4), (4, 3)),
        ((3, 7), (7, 2)),
    ],
)
def test_shapes_follow_numpy(kiln, rng, left, right):
    a, b = rng.standard_normal(left), rng.standard_normal(right)
    for answer_format in ("npy", "json"):
        result = kiln.form("matmul", a=a, b=b, format=answer_format).array()
        assert result.shape == np.shape(a @ b)
        np.testing.assert_allclose(result, a @ b, atol=1e-14)


def test_float32_is_not_rounded_for_speed(kiln, rng):
    a, b = rng.standard_normal((2, 512, 512), "float32")
    exact = a.astype("float64") @ b
    assert np.linalg.norm(kiln.form("matmul", a=a, b=b).array() - exact) < 1e-6 * np.linalg.norm(
        exact
    )


def test_a_product_of_several_slices(kiln, rng):
    m, k, n = (9000, 8200, 8300) if kiln.backend == "cuda" else (2100, 2500, 2300)
    a, b = (rng.integers(-3, 4, shape, "int8").astype("float32") for shape in ((m, k), (k, n)))
    probe = rng.integers(1, 4, n).astype("float64")
    assert np.array_equal(kiln.form("matmul", a=a, b=b).array() @ probe, a @ (b @ probe))


@pytest.mark.parametrize(
    "a,b,result",
    [
        ("float32", None, "float32"),
        ("float32", "float64", "float64"),
        ("int16", "float32", "float64"),
        ("float16", "float32", "float32"),
        ("bool", "uint8", "float64"),
        (None, None, "float64"),
    ],
)
def test_the_typed_operands_decide(kiln, a, b, result):
    left, right = (np.ones((2, 2), dtype) if dtype else [[1, 1], [1, 1]] for dtype in (a, b))
    product = kiln.form("matmul", a=left, b=right).array()
    assert product.dtype == result and (product == 2).all()


def test_the_two_16_bit_floats_meet_in_float32(kiln):
    a, b = ({"data": [1.5], "dtype": dtype} for dtype in ("float16", "bfloat16"))
    product = kiln.post("matmul", {"a": a, "b": b}).array()
    assert product.dtype == "float32" and product == 2.25


@pytest.mark.parametrize("padding", range(8))
def test_operands_at_any_alignment(kiln, rng, padding):
    a = rng.standard_normal((3, 3))
    result = kiln.form("matmul", timeout="9" + " " * padding, a=a, b=a).array()
    np.testing.assert_allclose(result, a @ a, atol=1e-14)


def test_callers_get_their_own_results(kiln):
    def one(i):
        a = np.full((i % 90 + 1, 33), i, "float32")
        return np.array_equal(kiln.form("matmul", a=a, b=a.T).array(), a @ a.T)

    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(one, range(240)))
