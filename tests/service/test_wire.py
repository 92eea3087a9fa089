"""safetensors against its own Python package, and JSON arrays that are large enough for threads."""

import json

import numpy as np
import pytest
from safetensors.numpy import load, save

DTYPES = ["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
DTYPES += ["float16", "float32", "float64"]


def put(front, body, query=""):
    return front.call("PUT", f"/v1/arrays/x?{query}", body)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 5)])
def test_safetensors_come_back_as_they_went(front, rng, dtype, shape):
    array = np.array(rng.integers(0, 100, shape), dtype)
    assert put(front, save({"any": array}, {"note": "x"})).status < 300
    back = load(front.call("GET", "/v1/arrays/x?format=safetensors").ok().body)["x"]
    assert back.dtype == dtype and np.array_equal(back, array)


def test_tensors_are_fields_and_outputs(kiln, rng):
    a, b = rng.integers(0, 9, (2, 3, 3)).astype("float32")
    reply = kiln.post("matmul", save({"b": b, "a": a, "c": np.ones(3, "float16")})).ok()
    assert np.array_equal(load(reply.body)["result"], a @ b + 1)
    outputs = load(kiln.post("filter", save({"photo": a}), op="gradient").ok().body)
    assert set(outputs) == {"gx", "gy", "magnitude", "orientation"}
    assert np.array_equal(outputs["gy"][1], a[2] - a[0])


def tensor_file(entries, values):
    header = json.dumps(
        {
            name: dict(zip(("dtype", "shape", "data_offsets"), entry, strict=True))
            for name, entry in entries.items()
        }
    )
    return len(header).to_bytes(8, "little") + header.encode() + values


@pytest.mark.parametrize(
    "entries,size,code,says",
    [
        ({"a": ("F32", [2], [0, 8])}, 7, "malformed_body", "is cut"),
        ({"a": ("F32", [3], [0, 8])}, 8, "malformed_body", "do not fill"),
        ({"a": ("F32", [-2], [0, 8])}, 8, "malformed_body", "needs a `dtype`"),
        ({"a": ("U8", [2], [0, 2]), "b": ("U8", [2], [0, 2])}, 4, "malformed_body", "once"),
        ({"a": ("F8_E4M3", [2], [0, 2])}, 2, "invalid_field", "F8_E4M3"),
        ({"weight": ("U8", [2], [0, 2])}, 2, "unknown_field", "weight"),
        ({"alpha": ("U8", [], [0, 1])}, 1, "invalid_field", "in the query"),
    ],
)
def test_bad_safetensors(front, entries, size, code, says):
    front.post("matmul", tensor_file(entries, bytes(size))).problem(400, code, says)


@pytest.mark.parametrize("shape", [(90000,), (300, 301), (90000, 1), (1, 3, 1, 20011, 2)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("indent", [None, 1])
def test_large_json_is_exact_both_ways(front, rng, shape, dtype, indent):
    array = np.frombuffer(rng.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(
        shape
    )
    assert put(front, json.dumps(array.tolist(), indent=indent), f"dtype={dtype}").status < 300
    np.testing.assert_array_equal(front.kept("x"), array)
    np.testing.assert_array_equal(
        np.array(front.call("GET", "/v1/arrays/x").json()["data"], object).astype(dtype), array
    )


@pytest.mark.parametrize(
    "rows,says",
    [
        ([[1, 2, 3], [4]], "index [70000] has length 3"),
        ([[1, None], [3, 4]], "index [70000, 1] is not a number"),
        ([[1, [2]], [3, 4]], "index [70000, 1] stands a list"),
        ([[1, 1e39], [3, 4]], "index [70000, 1] does not fit float32"),
    ],
)
def test_a_mistake_deep_in_large_json_is_found(front, rows, says):
    text = json.dumps([[1, 2]] * 70000 + rows + [[1, 2]] * 70000)
    put(front, text, "dtype=float32").problem(400, "invalid_field", says)


def test_float32_is_rounded_once(front):
    """By way of a double, this number would become the float after the nearest."""
    reply = front.post("matmul", '{"a": [7.038531e-26], "b": [1], "dtype": "float32"}')
    assert reply.ok().json()["result"]["data"] == 7.038531e-26


def test_every_float16_has_its_fewest_digits(front):
    halves = np.arange(0x7C00, dtype="uint16").view("float16")
    front.keep("x", halves)
    written = np.array(front.call("GET", "/v1/arrays/x").json()["data"])
    assert np.array_equal(written.astype("float16"), halves)
    fractions = halves != np.rint(halves)
    shortest = np.array([len(np.format_float_scientific(half)) for half in halves[fractions]])
    assert (
        np.array([len(np.format_float_scientific(each)) for each in written[fractions]]) > shortest
    ).sum() == 0
    assert put(front, json.dumps(written.tolist()), "dtype=float16").status == 200
    assert np.array_equal(front.kept("x"), halves)


@pytest.mark.parametrize(
    "text,dtype,data",
    [
        ("5", "uint8", "5"),
        ("[9007199254740993.0]", "int64", "[9007199254740993]"),
        ("[1.2345679e11, 16777216]", "float32", "[1.2345679e+11,16777216]"),
    ],
)
def test_numbers_as_they_are_written(front, text, dtype, data):
    assert put(front, text, f"dtype={dtype}").status < 300
    assert front.call("GET", "/v1/arrays/x").body.endswith(f'"data": {data}}}\n'.encode())


def test_csv_keeps_every_digit_of_an_integer(front):
    front.keep("x", np.array([2**64 - 1], "uint64"))
    assert front.call("GET", "/v1/arrays/x?format=csv").body == b"18446744073709551615\n"
