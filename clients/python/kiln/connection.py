"""A keep-alive connection to a server, which retries requests that get a `retryable` error."""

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
    timeout: float | None = None  # overrides the client's timeout


class UnixHTTPConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.path)


def make_http_connection(server: str) -> tuple[http.client.HTTPConnection, str]:
    """Returns an unopened HTTP connection to the server, and the prefix of its URL paths."""
    if server.startswith("unix:"):
        return UnixHTTPConnection(server.removeprefix("unix:")), ""
    url = urlsplit(server if "://" in server else f"http://{server}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(f"A server is http://HOST:PORT, https://… or unix:PATH, not {server!r}.")
    prefix = url.path.rstrip("/")
    if url.scheme == "http":
        return http.client.HTTPConnection(url.hostname, url.port or 80, CONNECT_SECONDS), prefix
    tls_context = ssl.create_default_context(cafile=os.environ.get("KILN_CA_FILE") or None)
    return http.client.HTTPSConnection(
        url.hostname, url.port or 443, timeout=CONNECT_SECONDS, context=tls_context
    ), prefix


def enable_keepalive(sock: socket.socket) -> None:
    """Enables TCP keepalive, to detect a dead server while a long job keeps the socket silent."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL"):
        if sock.family != socket.AF_UNIX and hasattr(socket, name):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), PROBE_SECONDS)


def has_been_closed(sock: socket.socket) -> bool:
    """True if the server has closed an idle socket. Nothing else makes such a socket readable."""
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))


def read_answer(response: http.client.HTTPResponse) -> Any:
    """Reads a response as a dict of arrays, parsed JSON, or a file's bytes; or raises its error."""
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
        self.http, self.prefix = make_http_connection(server)
        self.retry_after = ""  # the last response's Retry-After header

    def failure(self, code: str, what: str, cause: Exception) -> ConnectionFailed:
        return ConnectionFailed({"code": code, "detail": f"{self.server} {what}: {cause}."})

    def connect(self) -> None:
        if self.http.sock and not has_been_closed(self.http.sock):
            return
        self.http.close()
        try:
            self.http.connect()
            enable_keepalive(self.http.sock)
        except OSError as cause:
            self.http.close()
            raise self.failure("unreachable", "does not answer", cause) from None

    def send(self, request: Request) -> http.client.HTTPResponse:
        length = {"Content-Length": str(sum(map(len, request.body)))}
        headers = {**self.headers, **request.headers, **length}
        # The server may refuse a large body and close before the upload ends; its response can
        # still be read.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            self.http.request(request.method, self.prefix + request.path, request.body, headers)
        return self.http.getresponse()

    def attempt(self, request: Request) -> Any:
        self.connect()
        self.http.sock.settimeout(request.timeout or self.timeout)
        try:
            response = self.send(request)
            self.retry_after = response.headers.get("Retry-After", "")
            return read_answer(response)
        except KilnError:
            raise
        except BaseException as cause:
            self.http.close()  # closing cancels the job on the server, as Ctrl-C should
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
                # A GET for the result of a failed job is not retried, because the stored error
                # would never change.
                if not error.retryable or (error.job and request.method == "GET"):
                    raise
            time.sleep(int(self.retry_after) if self.retry_after.isdigit() else 1)
        return self.attempt(request)
