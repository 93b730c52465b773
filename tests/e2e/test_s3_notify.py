"""`discovery: notify`. Objects are in MinIO and events in moto's SQS, where the tests put them as they choose."""

import hashlib
import json
import re

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from harness import KILLED, copy_pipeline
from s3_servers import KEY_ID, SECRET, Proxy, bucket_event, client, error

CONSOLE = {"out": {"type": "console", "from": "events", "format": "json"}}


class Queue:
    def __init__(self, moto, bucket):
        self.sqs, self.bucket, self.url = moto.sqs, bucket, moto.new_queue(VisibilityTimeout="600")
        self.proxy = Proxy(moto)
        self.options = {"discovery": "notify", "queue": self.url.replace(moto.url, self.proxy.url)}

    def send(self, body):
        self.sqs.send_message(QueueUrl=self.url, MessageBody=body)

    def announce(self, *keys, **options):
        self.send(bucket_event(self.bucket.name, *keys, **options))

    def deliver(self, key, row_id):
        self.bucket.put(key, [{"id": row_id}])
        self.announce(key)

    def hide_for(self, seconds):
        self.sqs.set_queue_attributes(QueueUrl=self.url, Attributes={"VisibilityTimeout": str(seconds)})

    def __len__(self):
        found = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]
        return int(found["ApproximateNumberOfMessages"]) + int(found["ApproximateNumberOfMessagesNotVisible"])

    def calls(self, action):
        return sum(request.headers["x-amz-target"] == f"AmazonSQS.{action}" for request in self.proxy.requests)


@pytest.fixture
def queue(moto, bucket):
    made = Queue(moto, bucket)
    yield made
    made.proxy.close()


def ids(rows):
    return sorted(row["id"] for row in rows)


def start(ws, bucket, queue, **source):
    """A daemon whose first listing is behind it."""
    bucket.put("in/first.json", [{"id": 0}])
    ws.pipeline(bucket.pipeline(source=queue.options | source) | {"sinks": CONSOLE})
    daemon = ws.start()
    await_rows(daemon, 1)
    return daemon


def await_rows(daemon, count):
    daemon.wait_until(lambda: daemon.stdout.count("\n") >= count, f"{count} rows")


def await_empty(daemon, queue):
    daemon.wait_until(lambda: not len(queue), "an empty queue")


def test_a_new_object_costs_no_listing_even_after_a_restart(ws, bucket, queue):
    bucket.put("in/old.json", [{"id": 0}])
    ws.pipeline(bucket.pipeline(source=queue.options) | {"sinks": CONSOLE})
    assert ids(ws.run().rows) == [0]
    for number in range(1, 26):
        queue.deliver(f"in/k=v/a b+{number}%2F=ü.json", number)
    result = ws.run("--log-format=json")
    assert (ids(result.rows), len(result.batches), len(queue)) == (list(range(1, 26)), 1, 0)

    daemon = ws.start()
    queue.deliver("in/new.json", 26)
    await_empty(daemon, queue)
    assert ids(daemon.stop().rows) == [26]
    assert bucket.proxy.listings == 1


def test_repeated_late_and_needless_events_change_nothing(ws, bucket, queue):
    daemon = start(ws, bucket, queue)
    for key in ("in/_hidden.json", "in/sub/a.json", "in2/a.json"):
        queue.deliver(key, -1)
    bucket.put("in/a.json", [{"id": 1}])
    bucket.put("in/b.json", [{"id": 2}])
    queue.announce("in/a.json", kind="ObjectRemoved:Delete")
    queue.announce("in/b.json", "in/a.json", "in/b.json", "in/deleted since.json", "in/")
    queue.send(bucket_event("another-bucket", "in/first.json"))
    queue.send(json.dumps({"Service": "Amazon S3", "Event": "s3:TestEvent"}))
    await_empty(daemon, queue)
    for key in ("in/a.json", "in/first.json"):
        queue.announce(key)
    await_empty(daemon, queue)
    result = daemon.stop()
    assert (ids(result.rows), ws.rejects(), bucket.proxy.listings) == ([0, 1, 2], [], 1)
    assert "warning" not in result.log.lower()


def test_a_backfill_finds_what_no_event_announced(ws, bucket, queue):
    daemon = start(ws, bucket, queue, backfill_interval="100 milliseconds")
    bucket.put("in/a.json", [{"id": 1}])
    await_rows(daemon, 2)
    queue.announce("in/a.json")
    await_empty(daemon, queue)
    assert ids(daemon.stop().rows) == [0, 1]


def test_a_wider_glob_is_followed_by_a_listing(ws, bucket, queue):
    queue.deliver("in/a.json", 1)
    queue.deliver("in/b.json", 2)
    for glob, want in (("a.*", [1]), ("*", [2])):
        ws.pipeline(bucket.pipeline(source=queue.options | {"glob": glob}) | {"sinks": CONSOLE})
        assert (ids(ws.run().rows), len(queue)) == (want, 0)


@pytest.mark.parametrize("point", ["batch_computed", "batch_staged", "batch_committed", "batch_published"])
def test_a_message_outlives_a_crash_before_its_batch_is_done(ws, bucket, queue, point):
    ws.pipeline(bucket.pipeline(source=queue.options | {"max_files_per_trigger": 1}))
    ws.run()
    for number in range(3):
        queue.deliver(f"in/{number}.json", number)
    ws.run(crash_at=f"{point}:{3 if point == 'batch_published' else 2}", status=KILLED)  # Recovery passes that one.
    assert len(queue) == 2
    ws.run()  # The queue still hides them.
    assert ids(ws.output()) == [0, 1, 2]


def test_a_message_is_kept_while_its_object_cannot_be_read(ws, bucket, queue):
    queue.hide_for(1)
    daemon = start(ws, bucket, queue)
    passes = bucket.proxy.rule
    bucket.proxy.rule = lambda request, forward: (
        error(403, "AccessDenied") if request.path.endswith("/a.json") and request.method == "GET" else forward(request)
    )
    queue.deliver("in/a.json", 1)
    queue.deliver("in/b.json", 2)
    daemon.wait_for_log("a.json is tried again later")
    receives = queue.calls("ReceiveMessage")
    daemon.wait_until(lambda: len(queue) == 1 and queue.calls("ReceiveMessage") > receives, "the message to come again")
    bucket.proxy.rule = passes
    await_empty(daemon, queue)
    assert ids(daemon.stop().rows) == [0, 1, 2]


def test_an_object_that_may_not_be_looked_at_is_left_to_a_listing(ws, bucket, queue):
    ws.pipeline(bucket.pipeline(source=queue.options))
    ws.run()
    passes = bucket.proxy.rule
    bucket.proxy.rule = lambda request, forward: (
        error(403, "AccessDenied") if request.path.endswith("/a.json") else forward(request)
    )
    queue.deliver("in/a.json", 1)
    assert "lack the permission" in ws.run(status=1).log
    bucket.proxy.rule = passes
    ws.run()
    assert ids(ws.output()) == [1]


def test_other_messages_are_named_and_left(ws, bucket, queue):
    strays = ["hello", "[]", '{"Records": 1}', '{"Records": [{"s3": 1}]}', '{"Type": "Notification", "Message": 1}']
    for body in strays:
        queue.send(body)
    queue.deliver("in/a.json", 1)
    ws.pipeline(bucket.pipeline(source=queue.options))
    assert ws.run().log.count("has messages that are no S3 events") == 1
    assert (ids(ws.output()), len(queue)) == ([1], len(strays))


def test_a_failure_to_delete_loses_nothing(ws, bucket, queue):
    queue.proxy.rule = lambda request, forward: (
        error(403, "AccessDenied") if "Delete" in request.headers["x-amz-target"] else forward(request)
    )
    queue.deliver("in/a.json", 1)
    ws.pipeline(bucket.pipeline(source=queue.options))
    assert re.search("cannot delete messages from .* lack the permission", ws.run().log)
    assert (ids(ws.output()), len(queue)) == ([1], 1)


def test_names_a_missing_queue(ws, bucket, queue):
    ws.pipeline(bucket.pipeline(source=queue.options | {"queue": queue.url + "x"}))
    assert f"cannot look at {queue.url}x: the queue does not exist" in ws.run(status=1).log


def test_requests_to_the_queue_are_signed_as_botocore_would(ws, bucket, queue):
    """moto checks no signature."""
    seen = []
    queue.proxy.rule = lambda request, forward: seen.append(request) or forward(request)
    queue.deliver("in/a.json", 1)
    ws.pipeline(bucket.pipeline(source=queue.options | {"region": "us-east-1"}))
    ws.run()
    assert len({request.headers["x-amz-target"] for request in seen}) == 3
    signer = SigV4Auth(Credentials(KEY_ID, SECRET), "sqs", "us-east-1")
    for sent in seen:
        names, signature = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", sent.headers["authorization"]).groups()
        headers = {name: sent.headers[name] for name in names.split(";")}
        assert headers["x-amz-content-sha256"] == hashlib.sha256(sent.body).hexdigest()
        request = AWSRequest("POST", queue.proxy.url + sent.path, headers, sent.body)
        request.context["timestamp"] = headers["x-amz-date"]
        assert signature == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


@pytest.mark.parametrize("route", ["direct", "SNS", "SNS, raw"])
def test_events_that_motos_own_bucket_sends(ws, moto, route):
    url, s3, sns = moto.new_queue(), client("s3", moto.url), client("sns", moto.url)
    name = url.rpartition("/")[2]
    arn = moto.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    events = {"Events": ["s3:ObjectCreated:*"]}
    notifications = {"QueueConfigurations": [{"QueueArn": arn, **events}]}
    if route != "direct":
        topic = sns.create_topic(Name=name)["TopicArn"]
        raw = {"RawMessageDelivery": str(route.endswith("raw")).lower()}
        sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes=raw)
        notifications = {"TopicConfigurations": [{"TopicArn": topic, **events}]}
    s3.create_bucket(Bucket=name)
    s3.put_bucket_notification_configuration(Bucket=name, NotificationConfiguration=notifications)
    s3.put_object(Bucket=name, Key="first.json", Body='{"id": 0}')

    source = {"path": f"s3://{name}", "endpoint": moto.url, "discovery": "notify", "queue": url}
    ws.pipeline(copy_pipeline(source=source) | {"sinks": CONSOLE})
    daemon = ws.start(env={"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET})
    await_rows(daemon, 1)
    s3.put_object(Bucket=name, Key="k=v/a b+100%ü.json", Body='{"id": 1}')
    await_rows(daemon, 2)
    result = daemon.stop()
    assert ids(result.rows) == [0, 1]
    assert "warning" not in result.log.lower()
