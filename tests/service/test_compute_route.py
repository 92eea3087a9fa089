"""The fields of POST /v1/compute: inputs, `seed`, `format` and `store`."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load, save

from tests.harness import npy
from tests.images import image_file

PIXELS = np.arange(12, dtype="uint8").reshape(3, 4)
FACTS = {"job", "backend", "device", "timing_ms"}


def all_of(*names):
    """Returns a formula whose outputs are these inputs."""
    return "{" + ", ".join(f"'{name}': {name}" for name in names) + "}"


def outputs(reply):
    return load(reply.ok().body)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, np.asarray(expected), strict=True)


def in_every_place(daemon, text):
    """Sends the text as the input `x` in a query, in a form and in a JSON body."""
    yield daemon.post("compute", "x", x=text, format="npy")
    yield daemon.form("compute", formula="x", x=text, format="npy")
    yield daemon.post("compute", f'{{"formula": "x", "x": {text}}}', format="npy")


@pytest.mark.parametrize(
    "text",
    [
        *("3", "-3", "3.0", "1e3", "1E-3", "true", "false", "NaN", "-Infinity", "-0.0"),
        *(str(2**63 - 1), str(-(2**63)), str(2**63), str(2**64 - 1)),
        *("[1, 2]", "[[1], [2.5]]", "[1, 2e0]", "[true, false]", "[true, 2]", "[false, 0.5]"),
        *("[]", "[[], []]", "[1, NaN]", f"[{2**63 - 1}, {1 - 2**63}]"),
    ],
)
def test_bare_numbers_and_lists_have_the_type_that_numpy_gives(front, text):
    for reply in in_every_place(front, text):
        assert_same(reply.array(), json.loads(text))


@pytest.mark.parametrize("text", [str(2**64), str(-(2**63) - 1), "1e999", f"[{2**63}]", "[1, [2]]"])
def test_a_value_that_no_type_holds_is_refused(front, text):
    for reply in in_every_place(front, text):
        reply.problem(400, "invalid_field", field="x")


def test_a_query_may_be_written_loosely(front):
    for text, value in (("True", True), ("1,2", [1, 2]), ("1e%2B2", 100.0), ("1e+02", 100.0)):
        assert_same(front.call("POST", f"/v1/compute?format=npy&x={text}", "x").array(), value)


def test_other_inputs_keep_their_own_type(front):
    small = np.array([[1, 2]], "int8")
    for given, expected in [
        ({"data": [1, 2]}, [1.0, 2.0]),
        ({"data": [1, 2], "dtype": "int8", "shape": [1, 2]}, small),
        (front.keep("small", small), small),
        (small, small),
        (save({"any": small}), small),
        (image_file(PIXELS), PIXELS),
        ("1,2\n3,4", [[1.0, 2.0], [3.0, 4.0]]),
        ("1,2", [1.0, 2.0]),
        ("height\n1\n2\n", [1.0, 2.0]),
    ]:
        assert_same(front.form("compute", formula="x", x=given, format="npy").array(), expected)


def test_a_long_list_is_exact_and_not_bound_by_the_limit_on_json(front):
    values = 2**62 + np.arange(100_000)
    reply = front.post("compute", {"formula": "x", "x": values.tolist()}, format="npy")
    assert_same(reply.array(), values)


def test_bools_are_zeros_and_ones(front):
    odd = np.array([0, 1, 2, 255] * 300, "uint8").view(bool)
    for given in (odd, front.keep("odd", odd)):
        result = front.form("compute", formula="x", x=given, format="npy").array()
        assert result.view("uint8").tolist() == [0, 1, 1, 1] * 300


def test_an_input_may_have_the_name_of_a_field(front):
    fields = {"inputs.seed": 2, "inputs.format": [1.5], "inputs": 3, "format": "safetensors"}
    got = outputs(front.form("compute", formula=all_of("seed", "format", "inputs"), **fields))
    assert {name: value.tolist() for name, value in got.items()} == {
        "seed": 2,
        "format": [1.5],
        "inputs": 3,
    }


def test_there_may_be_64_inputs_and_outputs(front):
    def ways(count):
        values = {f"x{i}": i for i in range(count)}
        own = {"formula": all_of(*values), "format": "safetensors", "timeout": 60, "seed": 1}
        yield front.post("compute", {**own, **values})
        yield front.post("compute", **own, **values)
        yield front.form("compute", **own, **values)
        yield front.post("compute", save({k: np.array(v) for k, v in values.items()}), **own)

    for reply in ways(64):
        assert outputs(reply) == {f"x{i}": i for i in range(64)}
    for reply in ways(65):
        reply.problem(413, "too_large", limit=64)


def test_mistakes_in_inputs(front):
    def post(**fields):
        return front.form("compute", formula="image", **fields)

    post(image=1, formt="npy").problem(400, "unknown_field", "mean `format`", field="formt")
    post(imgae=1).problem(400, "unknown_field", "mean `image`", field="imgae")
    post(image=1, **{"inputs.z": 1}).problem(400, "unknown_field", field="inputs.z")
    post(image=1, **{"inputs.image": 1}).problem(400, "invalid_field", "twice", field="image")
    post(**{"inputs.image": "a.npy"}).problem(400, "invalid_field", "@a.npy", field="inputs.image")
    post(image={"ref": "absent"}).problem(404, "not_found", field="image")
    for name in ("a-b", "1x", "inputs.", "x" * 65):
        front.post("compute", {"formula": name, name: 1}).problem(400, "unknown_field", "Python")
    assert front.post("compute", {"formula": "x" * 64, "x" * 64: 1}).array() == 1
    front.post("compute", '{"y": x.sum()}').problem(400, "missing_field", "parentheses")


def test_the_seed_is_given_back(kiln):
    first, second = (kiln.post("compute", "rng.random()").ok() for _ in range(2))
    seed = first.json()["seed"]
    assert first.headers["Kiln-Seed"] == str(seed) != second.headers["Kiln-Seed"]
    job = kiln.submit("compute", "rng.random()", seed=seed, format="npy")
    assert kiln.finished(job)["kind"] == "compute"
    again = kiln.call("GET", f"{job}/result")
    assert again.array() == first.array() and again.headers["Kiln-Seed"] == str(seed)
    assert "Kiln-Seed" not in kiln.post("compute", "x", x=1).ok().headers
    kiln.post("compute", "rng.random()", seed=2**53).problem(400, "invalid_field", field="seed")


def test_the_first_array_sent_chooses_the_format(front):
    def chosen(formula, **inputs):
        return front.form("compute", formula=formula, **inputs).ok().headers.get_content_type()

    png, kept = image_file(PIXELS), front.keep("pixels", PIXELS)
    assert chosen("x", x=png) == "image/png"
    assert chosen("{'only': x}", x=png) == "image/png"
    assert chosen("x", x="1,2") == "text/csv"
    assert chosen("x", x=np.array(1.5)) == "application/x-npy"
    assert chosen(all_of("x", "y"), y=save({"y": PIXELS}), x=png) == "application/x-safetensors"
    assert chosen(all_of("n", "k", "x"), n=1, k=kept, x=save({"x": PIXELS})).endswith("tensors")
    assert chosen(all_of("x", "y"), x=[1], y=save({"y": PIXELS})) == "application/json"
    assert chosen(all_of("x", "y"), x=png, y=1) == "application/json"
    assert chosen("x", x=1) == chosen("x", x=kept) == "application/json"


def test_a_format_that_was_asked_for_is_never_replaced(front):
    two = {"formula": all_of("x", "y"), "x": 1, "y": 2}
    front.post("compute", two, format="npy").problem(400, "invalid_field", field="format")
    front.post("compute", two, {"Accept": "text/csv"}).problem(400, "invalid_field", field="format")
    front.post("compute", "x", x="1,2", format="png").problem(400, "invalid_field", "shape [2]")


@pytest.mark.parametrize(
    "dtype,format,advice",
    [
        ("float64", "png", "255).astype(np.uint8)"),
        ("uint16", "jpeg", "255).astype(np.uint8)"),
        ("int32", "bmp", "255).astype(np.uint8)"),
        ("bool", "tiff", "(255 * x).astype(np.uint8)"),
        ("bfloat16", "npy", "astype(np.float32)"),
    ],
)
def test_a_type_that_the_format_lacks_is_refused(front, dtype, format, advice):
    reply = front.form("compute", formula="x", x={"data": [[1]], "dtype": dtype}, format=format)
    reply.problem(400, "invalid_field", advice, field="format")


def test_a_number_is_an_output_of_no_axes(front):
    def answer(format):
        return front.post("compute", "x", x=2.5, format=format).ok()

    assert answer("json").json()["result"] == {"shape": [], "dtype": "float64", "data": 2.5}
    assert_same(answer("npy").array(), 2.5)
    assert_same(outputs(answer("safetensors"))["result"], 2.5)
    assert answer("csv").body == b"2.5\n"


@pytest.mark.parametrize("name", ['a"b', "größe 😀", "%s%n", "", "\t", '"' * 3000, "result"])
def test_names_of_outputs_stay_text(front, name):
    fields = {"formula": f"{{'{name}': x, 'other': x}}", "x": 1}
    assert front.post("compute", fields).ok().json().keys() == {name, "other", *FACTS}
    assert outputs(front.post("compute", fields, format="safetensors")).keys() == {name, "other"}
    answer = front.post("compute", {**fields, "store": {name: "named"}}).ok().json()
    assert (answer[name]["ref"], answer["other"]["data"]) == ("named", 1)


def test_names_of_outputs_never_hide_the_answers_own(front):
    def post(name, **fields):
        return front.post("compute", {"formula": f"{{'x': x, '{name}': x}}", "x": 1, **fields})

    for name in post("y", seed=1).ok().json().keys() - {"x", "y"}:
        post(name, seed=1).problem(400, "invalid_field", f"`{name}`", field="formula")
        post(name, seed=1, store="s").problem(400, "invalid_field", field="formula")
        assert name in outputs(post(name, seed=1, format="safetensors"))
    post("__metadata__", format="safetensors").problem(400, "invalid_field", "__metadata__")
    assert post("__metadata__").array("__metadata__") == 1


def test_a_name_keeps_every_output(kiln):
    answer = kiln.form("compute", formula="x", x=PIXELS, store="lone").ok().json()
    assert answer["result"] == {"ref": "lone", "shape": [3, 4], "dtype": "uint8"}
    kiln.form("compute", formula=all_of("result", "y"), result=PIXELS, y=2, store="both").ok()
    for name, value in {"lone": PIXELS, "both.result": PIXELS, "both.y": 2}.items():
        assert_same(kiln.kept(name), value)


def test_an_object_keeps_some_outputs_and_answers_with_the_rest(kiln):
    fields = {"formula": all_of("x", "y"), "x": image_file(PIXELS), "y": 7}
    reply = kiln.form("compute", **fields, store={"y": "seven"}).ok()
    assert_same(np.array(Image.open(io.BytesIO(reply.body))), PIXELS)
    answer = kiln.form("compute", **fields, store={"x": "pixels"}).ok().json()
    assert (answer["x"]["ref"], answer["y"]["data"]) == ("pixels", 7)
    answer = kiln.form("compute", **fields, store={"y": "b", "x": "a"}).ok().json()
    assert (answer["x"]["ref"], answer["y"]["ref"]) == ("a", "b")
    for name, value in {"seven": 7, "pixels": PIXELS, "a": PIXELS, "b": 7}.items():
        assert_same(kiln.kept(name), value)


def test_63_outputs_may_be_kept_under_long_names(front):
    values = {f"x{i}": [[[[[[[[i]]]]]]]] for i in range(64)}
    store = {name: name.ljust(128, "_") for name in list(values)[1:]}
    answer = front.post("compute", {"formula": all_of(*values), "store": store, **values}).ok()
    assert {name: answer.json()[name]["ref"] for name in store} == store
    assert answer.array("x0").tolist() == values["x0"]


def test_store_may_name_an_input_in_an_asynchronous_job(kiln):
    state = kiln.keep("state", np.zeros(2))
    for step in (1.0, 2.0, 3.0):
        fields = {"formula": all_of("old", "new"), "old": state, "new": [step, step]}
        job = kiln.submit("compute", {**fields, "store": {"new": "state"}}, format="npy")
        kiln.finished(job)
        assert_same(kiln.call("GET", f"{job}/result").array(), [step - 1] * 2)
    assert_same(kiln.kept("state"), [3.0, 3.0])


@pytest.mark.parametrize(
    "store,says",
    [
        ({"x": "fresh", "z": "other"}, "only `x`, `y z`"),
        ({"x": "fresh", "y z": "fresh"}, "two outputs"),
        ({"x": "fresh", "y z": ".hidden"}, "cannot name"),
        ({"x": 1}, "must be a string"),
        ('{"x": ', "JSON"),
        ("fresh", "`fresh.y z`"),
    ],
)
def test_a_wrong_store_keeps_nothing(front, store, says):
    reply = front.form("compute", formula="{'x': x, 'y z': x}", x=1, store=store)
    reply.problem(400, "invalid_field", says, field="store")
    for name in ("fresh", "fresh.x"):
        front.call("GET", f"/v1/arrays/{name}").problem(404, "not_found")


@pytest.mark.parametrize("store", ["all", {"result": "all"}])
def test_a_format_needs_an_output_to_answer_with(front, store):
    reply = front.form("compute", formula="x", x=npy(PIXELS), store=store, format="npy")
    reply.problem(400, "invalid_field", "no effect", field="format")
