"""The shared storage tests, tests/unit/storage_test.c, against MinIO."""

import subprocess

import pytest
from harness import ROOT, TIMEOUT
from s3_buckets import Faults


@pytest.mark.parametrize("share", [0, 0.25], ids=["sound network", "faulty network"])
def test_shared_storage_tests(ws, bucket, share):
    bucket.proxy.rule = faults = Faults(share)
    env = ws.env | bucket.env | {"WEIR_TEST_STORAGE": bucket.url("tests")}
    assert subprocess.run([ROOT / "build/test/unit/storage_test"], env=env, timeout=5 * TIMEOUT).returncode == 0
    requests = bucket.proxy.requests
    assert {request.query.get("partNumber") for request in requests} == {None, "1", "2", "3", "4", "5"}
    if share:
        assert faults.count > 2 * len(Faults.WAYS)
    else:
        assert bucket.proxy.connections < len(requests) / 2
        assert not bucket.s3.list_multipart_uploads(Bucket=bucket.name).get("Uploads")
