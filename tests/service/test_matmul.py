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
        ((7, 4, 5), (5, 3)),
        ((4, 5), (6, 5, 3)),
        ((5,), (2, 3, 5, 4)),
        ((2, 3, 4, 5), (5,)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((3, 1, 9, 1, 2, 2, 3), (4, 1, 2, 2, 3, 1)),
        ((0, 2, 3), (1, 3, 2)),
        ((4, 5), (9, 5, 1)),
        ((2, 1, 4, 5), (9, 5, 1)),
        ((2, 3, 0), (0, 4)),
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


@pytest.mark.parametrize("m,k,n", [(3, 100_003, 5), (1, 600_001, 1), (500, 40_001, 400)])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_long_inner_axis(kiln, rng, m, k, n, transposed):
    a, b = (rng.integers(-3, 4, shape, "int8").astype("float32") for shape in ((m, k), (k, n)))
    c, probe = np.arange(n, dtype="float32"), rng.integers(1, 4, n).astype("float32")
    sent = {"a": a.T.copy(), "b": b.T.copy()} if transposed else {"a": a, "b": b}
    result = kiln.form("matmul", **sent, c=c, transpose_a=transposed, transpose_b=transposed)
    assert np.array_equal(result.array() @ probe, a @ (b @ probe) + c @ probe)


@pytest.mark.parametrize(
    "a,b,result",
    [
        ("float32", None, "float32"),
        ("float32", "float64", "float64"),
        ("int16", "float32", "float64"),
        ("float16", "float32", "float32"),
        ("float16", None, "float16"),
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


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("transposes", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("c_shape", [(), (4,), (3, 1), (2, 1, 4), (2, 3, 4)])
def test_the_whole_product(kiln, rng, dtype, transposes, c_shape):
    a, b, c = (rng.integers(-2, 3, shape) for shape in ((2, 3, 5), (5, 4), c_shape))
    sent = (
        each.swapaxes(-1, -2) if is_transposed else each
        for each, is_transposed in zip((a, b), transposes, strict=True)
    )
    fields = dict(
        zip(
            ("a", "b", "transpose_a", "transpose_b"),
            (*(x.tolist() for x in sent), *transposes),
            strict=True,
        )
    )
    result = (
        kiln.post("matmul", {**fields, "c": c.tolist(), "alpha": 0.5, "beta": -3, "dtype": dtype})
        .ok()
        .json()["result"]
    )
    assert (result["dtype"], result["data"]) == (dtype, (0.5 * a @ b - 3 * c).tolist())


@pytest.mark.parametrize(
    "fields,expected",
    [
        ({"a": [[2]], "b": [[3]], "c": "NaN", "beta": 0}, [[6]]),
        ({"a": [[2], ["NaN"]], "b": [[3]], "c": 5, "alpha": 0}, [[5], ["NaN"]]),
        ({"a": [[]], "b": {"data": [], "shape": [0, 2]}, "c": [1, 2], "beta": 3}, [[3, 6]]),
        ({"a": [1, 2], "b": [3, 4], "c": 1, "transpose_a": True}, 12),
        ({"a": [300], "b": [300], "dtype": "float16"}, "Infinity"),
        ({"a": [300], "b": [300], "alpha": 0, "c": 2, "dtype": "float16"}, 2),
        ({"a": [300], "b": [300], "alpha": 0.25, "dtype": "float16"}, 22496),
    ],
)
def test_corners(kiln, fields, expected):
    assert kiln.post("matmul", fields).ok().json()["result"]["data"] == expected


@pytest.mark.parametrize("m,k,n", [(1, 4096, 1), (2100, 3000, 70)])
def test_16_bit_floats_are_summed_in_float32(kiln, rng, m, k, n):
    a, b = (
        rng.integers(0, 3, (m, k)).astype("float16"),
        rng.integers(0, 3, (n, k)).astype("float16"),
    )
    result = kiln.form("matmul", a=a, b=b, transpose_b=True).array()
    assert np.array_equal(result, (a.astype("float32") @ b.T.astype("float32")).astype("float16"))


def test_a_stack_of_several_slices(kiln, rng):
    a, b = rng.integers(-9, 9, (700, 1, 2, 3)), rng.integers(-9, 9, (500, 3, 2))
    assert np.array_equal(kiln.form("matmul", a=a, b=b, c=b[:, :2]).array(), a @ b + b[:, :2])


@pytest.mark.parametrize("alpha", [0, 2])
def test_c_is_spread_over_several_slices(kiln, alpha):
    column = np.arange(4600, dtype="float32")[:, None] % 7
    result = kiln.form("matmul", a=column, b=column.T, c=column[:, 0], alpha=alpha).array()
    assert np.array_equal(result, alpha * column * column.T + column.T)


def test_tf32_is_only_a_little_coarser(kiln, rng):
    a, b = rng.standard_normal((2, 512, 512), "float32")
    result = kiln.form("matmul", a=a, b=b, precision="TF32").array()
    assert np.linalg.norm(result - a @ b) < 1e-3 * np.linalg.norm(a @ b)


@pytest.mark.parametrize(
    "fields,status,says",
    [
        ({"a": [[1, 2]], "b": [[1, 2]]}, 422, "columns of `a` (2)"),
        ({"a": [1], "b": [1], "alpha": 1e40, "dtype": "float32"}, 400, "`alpha`"),
        ({"a": 2, "b": [1]}, 422, "at least one axis"),
        ({"a": [[[1]]] * 2, "b": [[[1]]] * 3}, 422, "before the last two"),
        ({"a": [[1]], "b": [[1]], "c": [1, 2]}, 422, "broadcast"),
        ({"a": [[1]], "b": [[1]], "beta": 2}, 400, "with `c`"),
        ({"a": [[1e5]], "b": [[1]], "dtype": "float16"}, 400, "[0, 0] does not fit float16"),
        ({"a": [[1]], "b": [[1]], "dtype": "bfloat16", "format": "npy"}, 400, "bfloat16"),
    ],
)
def test_mistakes(front, fields, status, says):
    reply = front.post("matmul", fields)
    assert reply.status == status and says in reply.json()["detail"]
