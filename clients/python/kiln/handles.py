"""What the server gives back, other than arrays."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from kiln.connection import Request
from kiln.errors import KilnError
from kiln.tensors import Array

if TYPE_CHECKING:
    from kiln.client import Client

Progress = Callable[[dict[str, Any]], object]
FIRST_PAUSE, LONGEST_PAUSE, PARTING_SECONDS = 0.001, 0.1, 5


@dataclass(frozen=True)
class Kept:
    """An array on the server, which stands for it in any job. It stays until it is deleted."""

    client: Client = dataclasses.field(repr=False, compare=False)
    name: str
    shape: tuple[int, ...]
    dtype: str

    @classmethod
    def described(cls, client: Client, about: dict[str, Any]) -> Kept:
        return cls(client, about["ref"], tuple(about["shape"]), about["dtype"])

    def numpy(self) -> Array:
        return self.client.get(self.name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def delete(self) -> None:
        self.client.delete(self.name)


@dataclass(frozen=True)
class Estimate:
    """The first three are numbers, lists or dicts, as the formula's last line is."""

    mean: Any
    std_error: Any
    ci95: Any
    samples: int
    seed: int
    method: str
    stopped: str
    warnings: list[dict[str, Any]]
    history: list[dict[str, Any]] = dataclasses.field(repr=False)
    job: str = dataclasses.field(repr=False)
    device: str


def result_of(client: Client, answer: Any) -> Any:
    """An array, a kept one, a dict of either, an estimate, or a file that `format` asked for."""
    if isinstance(answer, bytes):
        return answer
    if "mean" in answer:
        return Estimate(**{each.name: answer[each.name] for each in dataclasses.fields(Estimate)})
    stored = {
        name: Kept.described(client, about)
        for name, about in answer.items()
        if isinstance(about, dict) and "ref" in about
    }
    outputs = stored or answer
    return outputs.get("result", outputs)


@dataclass(frozen=True)
class Job:
    """A job that the server has accepted. `Job(client, id)` finds one from another program."""

    client: Client = dataclasses.field(repr=False, compare=False)
    id: str

    def _call(self, method: str, tail: str = "", timeout: float | None = None) -> Any:
        path = f"/v1/jobs/{quote(self.id, safe='')}{tail}"
        return self.client.send(Request(method, path, timeout=timeout))

    def status(self) -> dict[str, Any]:
        """Its `state` and `progress`, and a running estimate's `estimate`."""
        return dict(self._call("GET"))

    def cancel(self) -> None:
        """Cancels it, or has the server forget it if it has finished."""
        self._call("DELETE")

    def _await_end(self, progress: Progress | None) -> None:
        pause = FIRST_PAUSE
        while (status := self.status())["state"] in ("queued", "running"):
            if progress:
                progress(status)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _forget(self, is_finished: bool) -> None:
        """A server that does not answer must not hold up a caller who wants to leave."""
        with contextlib.suppress(KilnError):
            for _ in range(1 if is_finished else 2):  # the first DELETE only cancels
                self._call("DELETE", timeout=PARTING_SECONDS)

    def wait(self, progress: Progress | None = None) -> Any:
        """Takes its result, and has the server forget it.

        `progress` gets its status about ten times a second. Ctrl-C, or an exception from
        `progress`, cancels the job.
        """
        try:
            self._await_end(progress)
            answer = self._call("GET", "/result")
        except BaseException as error:
            if not isinstance(error, KilnError) or error.job:  # else it is worth another try
                self._forget(is_finished=isinstance(error, KilnError))
            raise
        self._forget(is_finished=True)
        return result_of(self.client, answer)
