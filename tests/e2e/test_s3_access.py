"""How weir reaches a store, and what it says when it cannot."""

import json
import socket
import ssl
import subprocess
import time
from email.utils import formatdate

import pytest
from harness import copy_pipeline
from s3_servers import KEY_ID, SECRET, Proxy, answer, client, error

NO_KEYS = {"access_key_id": None, "secret_access_key": None}


@pytest.fixture
def read(ws, bucket):
    """Runs a pipeline on one object, with these options of the source, and gives the log."""
    bucket.put("in/a.json", [{"id": 1}])

    def run(env=None, status=0, **source):
        ws.pipeline(bucket.pipeline(source=source))
        log = ws.run(env=env, status=status).log
        assert ws.output() == ([{"id": 1}] if status == 0 else [])
        assert SECRET not in log
        return log

    return run


def temporary_keys(bucket, **request):
    role = {"RoleArn": "arn:aws:iam::123456789012:role/any", "RoleSessionName": "tests"}
    keys = client("sts", bucket.server.url).assume_role(**role, **request)["Credentials"]
    return {
        "access_key_id": keys["AccessKeyId"],
        "secret_access_key": keys["SecretAccessKey"],
        "session_token": keys["SessionToken"],
    }


def as_profile(name, keys):
    return f"[{name}]\r\n# A comment.\r\n" + "".join(f"aws_{key} = {value}\r\n" for key, value in keys.items())


WRONG = {"access_key_id": KEY_ID, "secret_access_key": "wrong"}


@pytest.mark.parametrize("place", ["options", "environment", "default profile", "AWS_PROFILE", "profile", "config"])
@pytest.mark.usefixtures("minio")
def test_temporary_credentials_from_each_place(ws, bucket, read, place):
    """The places that come later in the order have wrong ones."""
    keys = temporary_keys(bucket)
    env = {"HOME": str(ws.path), "AWS_SHARED_CREDENTIALS_FILE": "", "AWS_CONFIG_FILE": ""}
    if place in ("options", "environment", "profile"):
        env |= {f"AWS_{key.upper()}": value for key, value in (keys if place == "environment" else WRONG).items()}
    if place in ("AWS_PROFILE", "config"):
        env["AWS_PROFILE"] = "lake"
    default = as_profile("default", keys if place == "default profile" else WRONG)
    ws.write(".aws/credentials", default + ("" if place == "config" else as_profile("lake", keys)))
    ws.write(".aws/config", as_profile("profile lake", keys if place == "config" else WRONG))
    options = keys if place == "options" else NO_KEYS | ({"profile": "lake"} if place == "profile" else {})
    read(env, **options)
    assert all(request.headers["x-amz-security-token"] == keys["session_token"] for request in bucket.proxy.requests)


def test_credentials_that_are_renewed_in_their_file_are_taken_up(ws, bucket):
    old, new = temporary_keys(bucket), temporary_keys(bucket)
    path = ws.write("keys", as_profile("default", old))
    ws.pipeline(bucket.pipeline(source=NO_KEYS | {"backfill_interval": "100 milliseconds"}))
    daemon = ws.start(env={"AWS_SHARED_CREDENTIALS_FILE": str(path)})
    requests = daemon.wait_until(lambda: bucket.proxy.requests, "a request")
    ws.write("keys", as_profile("default", new))
    daemon.wait_until(lambda: new["access_key_id"] in requests[-1].headers["authorization"], "the new key")
    assert "warning" not in daemon.stop().log.lower()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (WRONG, "refuses the credentials from the options: the secret access key does not belong to the access key"),
        ({"access_key_id": "nobody"}, "the access key is unknown"),
        ({"session_token": "made-up"}, "the session token is not valid"),
        ({"session_token": "two\nlines"}, "holds a blank or a line break"),
        (NO_KEYS, "there are no credentials; set access_key_id"),
        (NO_KEYS | {"profile": "lake"}, "has no profile 'lake'"),
        ({"path": "s3://no-such-bucket/in"}, "cannot list s3://no-such-bucket/in: the bucket does not exist"),
        ({"region": "eu-west-1"}, "the bucket is in region us-east-1, not eu-west-1; set region"),
    ],
)
@pytest.mark.usefixtures("minio")
def test_names_the_cause_at_once(bucket, read, source, cause):
    assert cause in read(status=1, **source)
    assert len(bucket.proxy.requests) <= 1


@pytest.mark.usefixtures("minio")
def test_the_region_and_endpoint_may_come_from_outside(ws, bucket, read):
    config = ws.write("config", "[default]\nregion = eu-north-1\n")
    env = {"AWS_ENDPOINT_URL_S3": bucket.proxy.url, "AWS_CONFIG_FILE": str(config)}
    assert "not eu-north-1" in read(env, 1, endpoint=None)
    read(env | {"AWS_REGION": "us-east-1"}, endpoint=None)


@pytest.mark.usefixtures("minio")
def test_names_a_missing_permission(ws, bucket):
    bucket.put("in/a.json", [{"id": 1}])

    def run_allowed(action, status):
        policy = {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": action, "Resource": "arn:aws:s3:::*"}],
        }
        ws.pipeline(bucket.pipeline(source=temporary_keys(bucket, Policy=json.dumps(policy))))
        return ws.run(status=status).log

    cause = "the credentials from the options lack the permission (AccessDenied"
    assert f"cannot list {bucket.url('in')}: {cause}" in run_allowed("s3:GetObject", 1)
    assert f"cannot read {bucket.url('in/a.json')}: {cause}" in run_allowed("s3:ListBucket", 1)
    run_allowed(["s3:GetObject", "s3:ListBucket"], 0)
    assert ws.output() == [{"id": 1}]


@pytest.mark.usefixtures("minio")
def test_names_clock_skew_and_goes_on_once_it_has_passed(ws, bucket):
    def as_if_two_hours_ahead(request, forward):
        request.headers["x-amz-date"] = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() + 7200))
        reply = forward(request)
        reply.headers["date"] = formatdate(time.time() - 7200, usegmt=True)
        return reply

    passes, bucket.proxy.rule = bucket.proxy.rule, as_if_two_hours_ahead
    bucket.put("in/a.json", [{"id": 1}])
    ws.pipeline(bucket.pipeline())
    daemon = ws.start()
    daemon.wait_for_log(r"this machine's clock is 12\d minutes ahead of that of http://127.0.0.1:\d+.*set the clock")
    bucket.proxy.rule = passes
    daemon.wait_until(ws.output, "the row")


def test_tries_again_after_each_passing_fault(bucket, read):
    listing = [error(200, "InternalError"), answer(200, b"<ListBucketResult><Cont"), error(503, "SlowDown"), None]
    reading = [answer(429), error(400, "RequestTimeout"), answer(502, b"<html>"), "silence"]

    def spoil(request, forward):
        faults = listing if request.is_listing else reading
        reply = faults.pop() if faults else forward(request)
        return time.sleep(10) if reply == "silence" else reply

    bucket.proxy.rule = spoil
    assert "trying again" not in read(request_timeout="1 second")
    assert not listing and not reading


def test_names_a_store_that_does_not_answer(ws, bucket):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        ws.pipeline(bucket.pipeline(source={"endpoint": endpoint}))
        daemon = ws.start()
        daemon.wait_for_log(
            f"cannot list {bucket.url('in')}: after 8 attempts: no answer from {endpoint}.*trying again"
        )
        daemon.stop()


def test_names_an_openssl_that_cannot_sign(ws, read):
    ws.write("openssl.cnf", "openssl_conf = a\n[a]\nproviders = b\n[b]\nnull = c\n[c]\nactivate = 1\n")
    assert "OpenSSL offers no SHA-256" in read({"OPENSSL_CONF": str(ws.path / "openssl.cnf")}, status=1)


def test_the_bucket_may_be_named_in_the_host(bucket, read):
    """As an HTTP proxy, the test's own takes the request, and no name is looked up."""
    read({"http_proxy": bucket.proxy.url}, endpoint="http://s3.test", addressing="virtual")
    assert bucket.proxy.requests[-1].first_line == f"GET http://{bucket.name}.s3.test/in/a.json HTTP/1.1"


def test_a_certificate_is_verified(ws, bucket, read):
    subject = ["-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", ws / "key.pem"]
    subprocess.run(["openssl", "req", "-x509", *subject, *key, "-out", ws / "ca.pem"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(ws / "ca.pem", ws / "key.pem")
    proxy = Proxy(bucket.server, context)
    ws.pipeline(bucket.pipeline(source={"endpoint": proxy.url}))
    daemon = ws.start()
    daemon.wait_for_log("certificate.*give its ca_file")
    daemon.stop()
    assert not proxy.requests
    read(endpoint=proxy.url, ca_file="ca.pem")
    proxy.close()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"path": "gs://bucket/in"}, "path must be a local path or s3://bucket/prefix"),
        ({"path": "s3://user:hunter2@bucket/in"}, "path must be a local path or s3://bucket/prefix"),
        ({"path": "s3:///in"}, "path must be a local path or s3://bucket/prefix"),
        ({"path": "s3://bucket/*.json"}, "path takes no wildcards"),
        ({"endpoint": "localhost:9000"}, "endpoint must be a URL"),
        ({"region": "a/b"}, "region must be a name"),
        ({"access_key_id": "a"}, "access_key_id and secret_access_key go together"),
        ({"discovery": "watch"}, "watch is for local folders"),
        ({"discovery": "notify"}, "notify needs 'queue'"),
        ({"discovery": "notify", "queue": "arn:aws:sqs:eu-west-1:123456789012:q"}, "queue must be a URL"),
        ({"discovery": "notify", "path": "in"}, "notify is for paths such as s3://bucket/prefix;"),
        ({"queue": "http://127.0.0.1/1/q"}, "queue needs 'discovery: notify'"),
        ({"on_change": "follow"}, "follow is for local logs"),
        ({"after_read": "delete"}, "let a lifecycle rule expire the objects"),
    ],
)
def test_check_refuses(ws, source, message):
    ws.pipeline(copy_pipeline(source={"path": "s3://bucket/in"} | source))
    assert message in ws.check(status=78).log
