"""A kept connection to a server, and a request on it, sent again as often as the server asks."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import select
import socket
import ssl
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from kiln import tensors
from kiln.errors import ConnectionFailed, KilnError, bad_answer

Body = list[bytes | memoryview]
CONNECT_SECONDS, PROBE_SECONDS = 10, 5


@dataclass
class Request:
    method: str
    path: str
    body: Body = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float | None = None  # in place of the client's


class UnixHTTP(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.path)


def link_to(server: str) -> tuple[http.client.HTTPConnection, str]:
    """Not yet connected; and what stands before each path."""
    if server.startswith("unix:"):
        return UnixHTTP(server.removeprefix("unix:")), ""
    url = urlsplit(server if "://" in server else f"http://{server}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(f"A server is http://HOST:PORT, https://… or unix:PATH, not {server!r}.")
    prefix = url.path.rstrip("/")
    if url.scheme == "http":
        return http.client.HTTPConnection(url.hostname, url.port or 80, CONNECT_SECONDS), prefix
    trust = ssl.create_default_context(cafile=os.environ.get("KILN_CA_FILE") or None)
    return http.client.HTTPSConnection(
        url.hostname, url.port or 443, timeout=CONNECT_SECONDS, context=trust
    ), prefix


def notice_a_lost_machine(link: socket.socket) -> None:
    """A long job keeps the connection silent."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
        if link.family != socket.AF_UNIX and hasattr(socket, name):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), PROBE_SECONDS)


def has_been_closed(link: socket.socket) -> bool:
    """Between requests nothing else makes it readable."""
    poll = select.poll()
    poll.register(link, select.POLLIN)
    return bool(poll.poll(0))


def read_answer(response: http.client.HTTPResponse) -> Any:
    """Arrays by their names, JSON, or a file's bytes."""
    kind = response.headers.get_content_type()
    if kind == tensors.MEDIA_TYPE:
        arrays = tensors.read(response)
        if response.read():
            raise ValueError("bytes follow the last tensor")
        return arrays
    body = response.read()
    if response.status < 300:
        if kind == "text/html":
            raise bad_answer("a web page", response.status)
        return json.loads(body) if kind == "application/json" else body
    if kind != "application/problem+json":
        raise bad_answer(f"{response.status} {response.reason}", response.status)
    raise KilnError(json.loads(body))


class Connection:
    def __init__(self, server: str, token: str, retries: int, timeout: float | None) -> None:
        self.server, self.retries, self.timeout = server, retries, timeout
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.link, self.prefix = link_to(server)
        self.retry_after = ""  # of the last response

    def failure(self, code: str, what: str, cause: Exception) -> ConnectionFailed:
        return ConnectionFailed({"code": code, "detail": f"{self.server} {what}: {cause}."})

    def connect(self) -> None:
        if self.link.sock and not has_been_closed(self.link.sock):
            return
        self.link.close()
        try:
            self.link.connect()
            notice_a_lost_machine(self.link.sock)
        except OSError as cause:
            self.link.close()
            raise self.failure("unreachable", "does not answer", cause) from None

    def send(self, request: Request) -> http.client.HTTPResponse:
        length = {"Content-Length": str(sum(map(len, request.body)))}
        headers = {**self.headers, **request.headers, **length}
        # A server that refuses a large body does not wait for its end.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            self.link.request(request.method, self.prefix + request.path, request.body, headers)
        return self.link.getresponse()

    def attempt(self, request: Request) -> Any:
        self.connect()
        self.link.sock.settimeout(request.timeout or self.timeout)
        try:
            response = self.send(request)
            self.retry_after = response.headers.get("Retry-After", "")
            return read_answer(response)
        except KilnError:
            raise
        except BaseException as cause:
            self.link.close()  # which cancels the job, after Ctrl-C too
            if isinstance(cause, TimeoutError):
                raise self.failure("timeout", "did not answer in time", cause) from None
            if isinstance(cause, (OSError, EOFError, http.client.HTTPException)):
                raise self.failure("connection_lost", "went away", cause) from None
            if isinstance(cause, (ValueError, KeyError)):
                raise bad_answer(repr(cause)) from None
            raise

    def exchange(self, request: Request) -> Any:
        for _ in range(self.retries):
            try:
                return self.attempt(request)
            except KilnError as error:
                # Asking again for the result of a job that has failed would only bring the same.
                if not error.retryable or (error.job and request.method == "GET"):
                    raise
            time.sleep(int(self.retry_after) if self.retry_after.isdigit() else 1)
        return self.attempt(request)
