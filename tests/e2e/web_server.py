"""An HTTP server on loopback that keeps each request, and answers as the test tells it to."""

import json
import shlex
import socket
import ssl
import subprocess
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import json_lines

HANG_UP = "hang up"


class Request(namedtuple("Request", "method path headers body time")):
    @property
    def key(self):
        return self.headers["Idempotency-Key"]

    @property
    def rows(self):
        return json.loads(self.body) if self.body.startswith("[") else json_lines(self.body)


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):
            return
        request = Request(self.command, self.path, self.headers, body.decode(), time.monotonic())
        self.server.owner.requests.append(request)
        answer = self.server.owner.answer(request)
        if answer == HANG_UP:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        status, headers, text = answer if isinstance(answer, tuple) else (answer, {}, "")
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_PUT = do_PATCH = serve

    def log_message(self, *_):
        pass


class WebServer:
    """`answer(request)` gives a status, (status, headers, body), or HANG_UP."""

    def __init__(self):
        self.requests, self.answer, self.port, self._tls = [], lambda _: 200, 0, None
        self.start()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}/hook"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.owner, self._server.handle_error, self.port = self, lambda *_: None, self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def secure(self, folder, name="IP:127.0.0.1"):
        """Serves TLS from now on, with a certificate for `name` that signs itself, whose path it returns."""
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        command = shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test")
        command += ["-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        self.stop()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate, key)
        self.start()
        return certificate

    def in_turn(self, *answers):
        """Gives these answers, and 200 after them."""
        waiting = iter(answers)
        self.answer = lambda _: next(waiting, 200)

    def rows(self):
        """What a receiver that goes by the Idempotency-Key has. A key that comes again must bring the same body."""
        first = {}
        for request in list(self.requests):
            assert first.setdefault(request.key, request).body == request.body
        return [row for request in first.values() for row in request.rows]


@pytest.fixture
def web():
    server = WebServer()
    yield server
    server.stop()
