from __future__ import annotations

import functools
import os
import re
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Literal, overload
from urllib.parse import quote, urlencode

from numpy.typing import ArrayLike

from kiln.connection import Connection, Request
from kiln.function import ServerFunction
from kiln.handles import Estimate, Job, Kept, Progress, result_of
from kiln.request import encode_field, job_request, to_json_types
from kiln.tensors import Array

DEFAULT_SERVER = "http://127.0.0.1:5456"
File = bytes | os.PathLike[str]
Op = Literal["correlate", "convolve", "gaussian", "box", "minimum", "maximum", "median"]
Operand = ArrayLike | Kept | File


def array_path(array: str | Kept, **query: Any) -> str:
    name = array.name if isinstance(array, Kept) else array
    given = {field: to_json_types(value) for field, value in query.items() if value is not None}
    return f"/v1/arrays/{quote(name, safe='')}?{urlencode(given)}"


class Client:
    """A client of a Kiln server. Threads may share it, and each request reuses an idle connection.

    `server` is a URL or unix:PATH, by default $KILN_SERVER, and `token` by default $KILN_TOKEN.
    A request that gets a `retryable` error is retried up to `retries` times. `timeout` is how long
    the server may be silent, in seconds.

    A job's keyword arguments are its fields in the HTTP reference. An operand is an array, a
    Kept array, or a file in any of Kiln's formats, as bytes or a Path.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        retries: int = 10,
        timeout: float | None = None,
    ) -> None:
        server = server or os.environ.get("KILN_SERVER") or DEFAULT_SERVER
        token = (os.environ.get("KILN_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[!-~]*", token):
            raise ValueError("A token is one word of ASCII.")
        self._settings = server, token, retries, timeout
        self._idle = deque([Connection(*self._settings)])
        self._process = os.getpid()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().http.close()

    def send(self, request: Request) -> Any:
        if self._process != os.getpid():  # a forked child must not share its parent's sockets
            self._idle, self._process = deque(), os.getpid()
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(*self._settings)
        try:
            return connection.exchange(request)
        finally:
            self._idle.append(connection)

    def run(self, kind: str, /, progress: Progress | None = None, **fields: Any) -> Any:
        """Runs a job of any kind. `progress` is as for Job.wait."""
        if progress:
            return self.submit(kind, **fields).wait(progress)
        return result_of(self, self.send(job_request(kind, fields)))

    def submit(self, kind: str, /, **fields: Any) -> Job:
        """Returns once the server has accepted the job."""
        request = job_request(kind, fields)
        request.headers["Prefer"] = "respond-async"
        return Job(self, self.send(request)["job"])

    @overload
    def matmul(self, a: Operand, b: Operand, *, store: str, **fields: Any) -> Kept: ...
    @overload
    def matmul(self, a: Operand, b: Operand, *, format: str, **fields: Any) -> Any: ...
    @overload
    def matmul(self, a: Operand, b: Operand, *, store: None = None, **fields: Any) -> Array: ...
    def matmul(self, a: Operand, b: Operand, **fields: Any) -> Any:
        """a @ b. With `store`, the result stays on the server under that name."""
        return self.run("matmul", a=a, b=b, **fields)

    @overload
    def filter(self, input: Operand, op: Op, *, store: str, **fields: Any) -> Kept: ...
    @overload
    def filter(self, input: Operand, op: Op, *, format: str, **fields: Any) -> Any: ...
    @overload
    def filter(self, input: Operand, op: Op, *, store: None = None, **fields: Any) -> Array: ...
    @overload
    def filter(self, input: Operand, op: str | None = None, **fields: Any) -> Any: ...
    def filter(self, input: Operand, op: str | None = None, **fields: Any) -> Any:
        """Returns an array, or a dict of a gradient's arrays. With `store`, they are Kept."""
        return self.run("filter", input=input, op=op, **fields)

    def compute(self, formula: str | File, **fields: Any) -> Any:
        """Runs a NumPy formula, and returns its array or its dict of arrays.

        A keyword that is not one of the job's fields is an input: an operand or a number. An
        output that `store` names is returned as a Kept array.
        """
        outputs = self.run("compute", formula=formula, **fields)
        store = fields.get("store")
        if not isinstance(store, Mapping) or isinstance(outputs, (bytes, Kept)):
            return outputs
        outputs = outputs if isinstance(outputs, dict) else {"result": outputs}
        # A safetensors answer does not describe the outputs that were kept.
        kept = self.arrays() if store.keys() - outputs.keys() else {}
        return {output: kept[name] for output, name in store.items() if name in kept} | outputs

    @overload
    def function(self, function: Callable[..., Any], /, **fields: Any) -> ServerFunction: ...
    @overload
    def function(self, /, **fields: Any) -> Callable[[Callable[..., Any]], ServerFunction]: ...
    def function(self, function: Callable[..., Any] | None = None, /, **fields: Any) -> Any:
        """A decorator that makes a function of arrays and numbers run on the server.

        The function's source is sent as a formula, with the numbers, arrays and functions that it
        takes from its module or closure. The keywords are the job's fields, such as `seed`.
        """
        if function is None:
            return functools.partial(self.function, **fields)
        return ServerFunction(self, function, fields)

    def montecarlo(
        self, formula: str | File, constants: Mapping[str, ArrayLike] | None = None, **fields: Any
    ) -> Estimate:
        """Estimates the expected value of `formula`, which is text or the Path of a file."""
        estimate: Estimate = self.run("montecarlo", formula=formula, constants=constants, **fields)
        return estimate

    def put(self, name: str, array: Operand, dtype: Any = None) -> Kept:
        """Keeps the array on the server, converted to `dtype` if that is given."""
        request = Request("PUT", array_path(name, dtype=dtype), encode_field("array", array))
        return Kept.described(self, self.send(request))

    def get(self, name: str | Kept) -> Array:
        arrays: dict[str, Array] = self.send(Request("GET", array_path(name, format="safetensors")))
        return arrays.popitem()[1]

    def delete(self, name: str | Kept) -> None:
        self.send(Request("DELETE", array_path(name)))

    def arrays(self) -> dict[str, Kept]:
        listed = self.send(Request("GET", "/v1/arrays"))["arrays"]
        return {about["ref"]: Kept.described(self, about) for about in listed}

    def jobs(self) -> list[Job]:
        return [Job(self, each["job"]) for each in self.send(Request("GET", "/v1/jobs"))["jobs"]]

    def status(self) -> dict[str, Any]:
        return dict(self.send(Request("GET", "/v1/status")))
