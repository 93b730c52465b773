"""The fixtures that conftest.py offers for S3: the servers `moto` and `minio`, and `bucket`, new for each test.

A test with a `bucket` runs twice: on moto in `make test`, and on MinIO in `make test-peers`. moto checks no signature,
credentials or policy, so a test of those adds `@pytest.mark.usefixtures("minio")`, and then runs on MinIO alone.
"""

import json
import random
import shutil
import threading
import time

import pytest
from harness import copy_pipeline
from s3_servers import KEY_ID, REGION, SECRET, Minio, Moto, Proxy, answer, error

# For a test that asks for its bucket with `request.getfixturevalue`, and so has to list these in its own parameters.
S3_SERVERS = ["moto", pytest.param("minio", marks=pytest.mark.peers)]


class Bucket:
    """weir reaches it through `proxy`; the test's own requests go straight to the server."""

    def __init__(self, server):
        self.server, self.s3, self.name, self.proxy = server, server.s3, server.new_bucket(), Proxy(server)
        self.options = {"endpoint": self.proxy.url, "access_key_id": KEY_ID, "secret_access_key": SECRET}
        self.env = {"AWS_ENDPOINT_URL": self.proxy.url, "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        self.delta_rs_options = {
            "aws_endpoint_url": server.url,
            "aws_access_key_id": KEY_ID,
            "aws_secret_access_key": SECRET,
            "aws_region": REGION,
            "aws_allow_http": "true",
            "aws_ec2_metadata_disabled": "true",
        }

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, contents):
        """Text, bytes, or rows as JSON lines."""
        if not isinstance(contents, str | bytes):
            contents = "".join(json.dumps(row) + "\n" for row in contents)
        self.s3.put_object(Bucket=self.name, Key=key, Body=contents)

    def delete(self, key):
        self.s3.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix=""):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def pipeline(self, schema="id BIGINT", steps=(), source=None, sink=None, **top_level):
        """As copy_pipeline, from the prefix `in`. An option of None is left out."""
        spec = copy_pipeline(
            schema, steps, {"path": self.url("in"), **self.options, **(source or {})}, sink, **top_level
        )
        spec["sources"]["events"] = {
            name: value for name, value in spec["sources"]["events"].items() if value is not None
        }
        return spec


class Faults:
    """A proxy's rule that spoils a share of the requests, in every way in turn, but none of them thrice in a row."""

    WAYS = ("lose the answer", "lose the request", "throttle", "cut the answer", "delay", "fail afterwards")

    def __init__(self, share, seed=1):
        self.share, self.count = share, 0
        self._random, self._lock, self._in_a_row = random.Random(seed), threading.Lock(), {}

    def _choose(self, request):
        with self._lock:
            key = request.first_line, request.headers.get("range")
            spoils = self._random.random() < self.share and self._in_a_row.get(key, 0) < 2
            self._in_a_row[key] = self._in_a_row.get(key, 0) + 1 if spoils else 0
            self.count += spoils
            return self.WAYS[self.count % len(self.WAYS)] if spoils else None

    def __call__(self, request, forward):
        way = self._choose(request)
        if way == "lose the request":
            return None
        if way == "throttle":
            return error(503, "SlowDown")
        if way == "delay":
            time.sleep(0.1)
        reply = forward(request)
        if way == "cut the answer":
            reply.body = reply.body[: len(reply.body) // 2]
        if way == "fail afterwards":
            return error(200, "InternalError") if request.method == "POST" else answer(500)
        return None if way == "lose the answer" else reply


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    server = Minio(folder)
    yield server
    server.close()
    shutil.rmtree(folder)


@pytest.fixture
def bucket(request):
    made = Bucket(request.getfixturevalue("minio" if request.node.get_closest_marker("peers") else "moto"))
    yield made
    made.proxy.close()


@pytest.fixture(scope="session")
def moto(tmp_path_factory):
    server = Moto(tmp_path_factory.mktemp("moto"))
    yield server
    server.close()
