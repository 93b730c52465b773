"""MinIO, moto and a meddling proxy, for tests and benchmarks. All listen on loopback, and speak to nothing else."""

from __future__ import annotations

import io
import json
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import tarfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote_plus, unquote, urlsplit

import boto3
from botocore.config import Config

ROOT = Path(__file__).resolve().parents[2]
KEY_ID, SECRET, REGION = "weir-tests", "a/secret+of=the-tests", "us-east-1"
START_SECONDS = 120


def client(service: str, endpoint: str, key_id: str = KEY_ID, secret: str = SECRET, **options: Any) -> Any:
    """With keys and every default stated, boto3 has no cause to ask a metadata service."""
    config = Config(defaults_mode="legacy", proxies={}, max_pool_connections=32, s3={"addressing_style": "path"})
    session = boto3.Session(aws_access_key_id=key_id, aws_secret_access_key=secret, region_name=REGION)
    return session.client(service, endpoint_url=endpoint, config=config, **options)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Server:
    """An S3 server: a process that says in its log when it is listening."""

    def __init__(self, folder: Path, command: Callable[[int], list[str]], env: dict[str, str], ready: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        log = folder / "log"
        # Another program may take the port first.
        for _ in range(3):
            self.port = free_port()
            with log.open("wb") as file:
                self.process = subprocess.Popen(
                    command(self.port),
                    env={"HOME": str(folder), **env},
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                )
            deadline = time.monotonic() + START_SECONDS
            while self.process.poll() is None and time.monotonic() < deadline:
                if ready in log.read_text():
                    self.url = f"http://127.0.0.1:{self.port}"
                    self.s3 = client("s3", self.url)
                    return
                time.sleep(0.05)
            self.close()
        raise RuntimeError(f"{command(0)[0]} did not start:\n{log.read_text()}")

    def new_bucket(self) -> str:
        name = f"b{uuid.uuid4().hex[:12]}"
        self.s3.create_bucket(Bucket=name)
        return name

    def put_all(self, bucket: str, objects: dict[str, bytes]) -> None:
        for key, contents in objects.items():
            self.s3.put_object(Bucket=bucket, Key=key, Body=contents)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Minio(Server):
    """It checks signatures, and takes BUCKET.s3.test as a host name."""

    def __init__(self, folder: Path) -> None:
        found = subprocess.run([ROOT / "tests/fetch-minio"], capture_output=True, text=True, check=False)
        if found.returncode:
            raise RuntimeError(found.stderr)
        env = {
            "MINIO_ROOT_USER": KEY_ID,
            "MINIO_ROOT_PASSWORD": SECRET,
            "MINIO_SITE_REGION": REGION,
            "MINIO_DOMAIN": "s3.test",
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "MINIO_CI_CD": "on",  # It then takes a folder on the root disk, and sets less memory aside.
        }
        program = [found.stdout.strip(), "server", str(folder / "data"), "--address"]
        super().__init__(folder, lambda port: [*program, f"127.0.0.1:{port}"], env, "Docs:")

    def put_all(self, bucket: str, objects: dict[str, bytes]) -> None:
        """In one request, as an archive that MinIO unpacks."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for key, contents in objects.items():
                entry = tarfile.TarInfo(key)
                entry.size, entry.mtime = len(contents), int(time.time())
                archive.addfile(entry, io.BytesIO(contents))
        unpack = {"snowball-auto-extract": "true"}
        self.s3.put_object(Bucket=bucket, Key="archive.tar", Body=packed.getvalue(), Metadata=unpack)


class Moto(Server):
    """S3, and SQS and SNS for its events. It checks no signature."""

    def __init__(self, folder: Path) -> None:
        program = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port"]
        env = {"AWS_EC2_METADATA_DISABLED": "true", "PYTHONDONTWRITEBYTECODE": "1", "PATH": os.environ["PATH"]}
        super().__init__(folder, lambda port: [*program, str(port)], env, "Running on")
        self.sqs = client("sqs", self.url)

    def new_queue(self, **attributes: str) -> str:
        name = f"q{uuid.uuid4().hex[:12]}"
        self.sqs.create_queue(QueueName=name, Attributes=attributes)
        return f"{self.url}/123456789012/{name}"


def bucket_event(bucket: str, *keys: str, kind: str = "ObjectCreated:Put") -> str:
    """A message as S3 sends it, but for the members that weir does not read."""
    records = [
        {"eventName": kind, "s3": {"bucket": {"name": bucket}, "object": {"key": quote_plus(key, safe="/")}}}
        for key in keys
    ]
    return json.dumps({"Records": records})


@dataclass
class Message:
    """An HTTP request or answer. The names of its headers are in lower case."""

    first_line: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def method(self) -> str:
        return self.first_line.split()[0]

    @property
    def status(self) -> int:
        return int(self.first_line.split()[1])

    @property
    def path(self) -> str:
        return unquote(urlsplit(self.first_line.split()[1]).path)

    @property
    def query(self) -> dict[str, str]:
        found = parse_qs(urlsplit(self.first_line.split()[1]).query, keep_blank_values=True)
        return {name: values[0] for name, values in found.items()}

    @property
    def is_listing(self) -> bool:
        return "list-type=" in self.first_line

    def encode(self) -> bytes:
        lines = [self.first_line, *(f"{name}: {value}" for name, value in self.headers.items()), "", ""]
        return "\r\n".join(lines).encode("latin-1") + self.body


def answer(status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> Message:
    return Message(f"HTTP/1.1 {status} Made up", {"content-length": str(len(body)), **(headers or {})}, body)


def error(status: int, code: str, headers: dict[str, str] | None = None) -> Message:
    return answer(status, f"<Error><Code>{code}</Code><Message>Made up.</Message></Error>".encode(), headers)


def read_message(stream: io.BufferedIOBase, has_body: bool = True) -> Message:
    first_line = stream.readline().decode("latin-1").strip()
    if not first_line:
        raise ConnectionError("closed")
    message = Message(first_line)
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        message.headers[name.lower()] = value.strip()
    if has_body and message.headers.pop("transfer-encoding", ""):
        while size := int(stream.readline() or b"0", 16):
            message.body += stream.read(size + 2)[:-2]
        stream.readline()
        message.headers["content-length"] = str(len(message.body))
    elif has_body:
        size = int(message.headers.get("content-length", 0))
        message.body = stream.read(size)
        if len(message.body) < size:
            raise ConnectionError("closed")
    return message


Forward = Callable[[Message], Message]
Rule = Callable[[Message, Forward], Message | None]


class Proxy(socketserver.ThreadingTCPServer):
    """Gives each request to `rule`, which may forward it, and returns the answer, or None to break the connection.

    An answer whose body is shorter than it says breaks the connection too.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, upstream: Server, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream = upstream
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        self.rule: Rule = lambda request, forward: forward(request)
        self.requests: list[Message] = []  # Without their bodies.
        self.connections = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def listings(self) -> int:
        return sum(request.is_listing for request in self.requests)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Relay(socketserver.StreamRequestHandler):
    server: Proxy
    disable_nagle_algorithm = True
    link: io.BufferedRWPair | None = None

    def forward(self, request: Message) -> Message:
        if not self.link:
            with socket.create_connection(("127.0.0.1", self.server.upstream.port)) as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.link = connection.makefile("rwb")
        self.link.write(request.encode())
        self.link.flush()
        reply = read_message(self.link, has_body=request.method != "HEAD")
        # moto takes one request a connection. The client's connection to the proxy can stay open all the same.
        if reply.headers.pop("connection", "") == "close":
            self.link.close()
            self.link = None
        return reply

    def handle(self) -> None:
        self.server.connections += 1
        with suppress(OSError):
            while True:
                request = read_message(self.rfile)
                self.server.requests.append(Message(request.first_line, dict(request.headers)))
                reply = self.server.rule(request, self.forward)
                if reply is None:
                    break
                if request.method == "HEAD":
                    reply.body = b""
                self.wfile.write(reply.encode())
                is_cut = request.method != "HEAD" and len(reply.body) < int(reply.headers.get("content-length", 0))
                if is_cut or reply.headers.get("connection") == "close":
                    break
        if self.link:
            with suppress(OSError):
                self.link.close()
