"""TLS and SASL, on the secure listeners of tests/kafka-broker, which also holds the logins."""

import re

import pytest
from harness import copy_pipeline
from kafka_clusters import BROKER_DIR, librdkafka_version, listener

TLS = BROKER_DIR / "tls"
HUB_KEY = "aHViLXNlY3JldA=="
ROWS = [{"id": number} for number in range(3)]

TRUST = {"ssl.ca.location": str(TLS / "ca.pem")}
SSL = {"security.protocol": "SSL", **TRUST}
CLIENT_CERTIFICATE = {
    "ssl.certificate.location": str(TLS / "client.pem"),
    "ssl.key.location": str(TLS / "client.key"),
    "ssl.key.password": "key-secret",
}


def login(mechanism="PLAIN", password="plain-secret", protocol="SASL_SSL"):
    names = {"security.protocol": protocol, "sasl.mechanism": mechanism, "sasl.username": "weir"}
    return names | {"sasl.password": password} | (TRUST if protocol == "SASL_SSL" else {})


def connection_string(key):
    return f"Endpoint=sb://127.0.0.1/;SharedAccessKeyName=weir;SharedAccessKey={key};EntityPath=hub"


def assert_no_secret(ws, log):
    stored = b"".join(path.read_bytes() for path in (ws / "state").glob("*") if path.is_file())
    for secret in ("plain-secret", "scram-secret", "key-secret", "wrong-secret", HUB_KEY):
        assert secret not in log and secret.encode() not in stored


def relay(ws, broker, connection):
    """Writes a pipeline from a new topic of ROWS to another, whose name it returns."""
    source, target = broker.topic(), broker.topic()
    broker.send(source, ROWS)
    ws.pipeline(broker.pipeline(source, source=connection, sink={"type": "kafka", "topic": target, **connection}))
    return target


def assert_relays(ws, broker, connection):
    target = relay(ws, broker, connection)
    assert_no_secret(ws, ws.run("--log-level", "debug").log)
    assert broker.rows(target) == ROWS


def write_and_read(ws, broker, topic, connection, sink):
    """Two pipelines: write.yaml sends ROWS from a file to the topic, and read.yaml copies the topic to files."""
    spec = copy_pipeline()
    spec["sinks"]["out"] = {"type": "kafka", "from": "events", **connection, **sink}
    ws.pipeline(spec, "write.yaml")
    ws.pipeline(broker.pipeline(topic, source=connection), "read.yaml")
    ws.write("in/1.json", ROWS)


def assert_both_say(ws, broker, connection, cause):
    """The source and the sink each name the cause, and SIGTERM works while they try again."""
    write_and_read(ws, broker, "unreached", connection, {"topic": "unreached"})
    daemon = ws.start("read.yaml", path="write.yaml")
    for owner in ("source 'events'", "sink 'out'"):
        daemon.wait_for_log(f"{owner}.*cannot connect to Kafka.*{cause}")
    assert_no_secret(ws, daemon.stop().log)


@pytest.mark.parametrize(
    ("name", "properties"),
    [
        ("SSL", SSL),
        ("MUTUAL", SSL | CLIENT_CERTIFICATE),
        ("SASL_PLAINTEXT", login(protocol="SASL_PLAINTEXT")),
        ("SASL_SSL", login() | {"debug": "security,broker,conf"}),
    ],
)
def test_relays_over_a_secure_listener(ws, broker, name, properties):
    assert_relays(ws, broker, {"brokers": listener(name), "properties": properties})


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_works_or_names_the_version_that_does(ws, broker, mechanism):
    connection = {"brokers": listener("SASL_SSL"), "properties": login(mechanism, "scram-secret")}
    if librdkafka_version(ws) >= (2, 6, 1):
        assert_relays(ws, broker, connection)
    else:
        assert_both_say(ws, broker, connection, r"SCRAM login from librdkafka 2\.\d+\.\d+, and needs 2\.6\.1 or later")


MISTAKES = {
    "wrong password": ("SASL_SSL", login(password="wrong-secret"), "check sasl.username and sasl.password"),
    "wrong SCRAM password": ("SASL_SSL", login("SCRAM-SHA-512", "wrong-secret"), "invalid credentials"),
    "mechanism not offered": (
        "SASL_PLAINTEXT",
        login("SCRAM-SHA-256", "scram-secret", "SASL_PLAINTEXT"),
        "mechanisms: PLAIN.*set sasl.mechanism",
    ),
    "no login": ("SASL_SSL", SSL, "security.protocol is SSL.*SASL_SSL"),
    "login not wanted": ("SSL", login(), "takes no SASL login"),
    "untrusted certificate": (
        "SASL_SSL",
        login() | {"ssl.ca.location": str(TLS / "stranger.pem")},
        "certificate verify failed.*ssl.ca.location",
    ),
    "no client certificate": ("MUTUAL", SSL, "ssl.certificate.location"),
    "plaintext to TLS": ("SSL", {}, "security.protocol is PLAINTEXT.*SSL"),
    "plaintext login to TLS": ("SASL_SSL", login(protocol="SASL_PLAINTEXT"), "is SASL_PLAINTEXT.*SASL_SSL"),
    "TLS to plaintext": ("SASL_PLAINTEXT", login(), "security.protocol is SASL_SSL.*SASL_PLAINTEXT"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named(ws, broker, mistake):
    name, properties, cause = MISTAKES[mistake]
    assert_both_say(ws, broker, {"brokers": listener(name), "properties": properties}, cause)


@pytest.mark.parametrize("mistake", ["wrong password", "untrusted certificate", "no login"])
def test_a_mistake_fails_a_run_that_is_to_end(ws, broker, mistake):
    name, properties, cause = MISTAKES[mistake]
    connection = {"brokers": listener(name), "properties": properties}
    write_and_read(ws, broker, "unreached", connection, {"topic": "unreached"})
    runs = {"source 'events'": "read.yaml"} | ({} if mistake == "no login" else {"sink 'out'": "write.yaml"})
    for owner, path in runs.items():
        log = ws.run(path=path, status=1).log
        assert re.search(f"error.*{owner}.*cannot connect to Kafka.*{cause}", log) and "trying again" not in log
        assert_no_secret(ws, log)


def test_a_certificate_for_another_name_is_refused(ws, broker):
    address = listener("SSL").replace("127.0.0.1", "localhost")
    connection = {"brokers": address, "properties": SSL | {"broker.address.family": "v4"}}
    assert_both_say(ws, broker, connection, "certificate verify failed.*host name")


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"ssl.key.password": "wrong-secret"}, "ssl.key.location failed"),
        ({"ssl.ca.location": "missing.pem"}, "ssl.ca.location failed"),
    ],
)
def test_a_certificate_file_that_cannot_be_used_stops_the_pipeline(ws, broker, properties, cause):
    relay(ws, broker, {"brokers": listener("MUTUAL"), "properties": SSL | CLIENT_CERTIFICATE | properties})
    result = ws.run(status=None)
    assert result.status != 0 and cause in result.log
    assert_no_secret(ws, result.log)


def event_hubs(ws, key):
    """`brokers` takes the place of the endpoint's port 9093; the rest is the preset's."""
    ws.write("connection-string", connection_string(key) + "\n")
    return {"event_hubs": "${file:connection-string}", "brokers": listener("SASL_SSL"), "properties": TRUST}


def test_the_event_hubs_preset_logs_in_and_takes_its_topic_from_the_connection_string(ws, broker):
    hub, connection = broker.topic("hub"), event_hubs(ws, HUB_KEY)
    try:
        write_and_read(ws, broker, None, connection, {"delivery": "at_least_once"})
        for path in ("write.yaml", "read.yaml"):
            assert_no_secret(ws, ws.run("--log-level", "debug", path=path).log)
        assert ws.output() == broker.rows(hub) == ROWS
    finally:
        broker.delete(hub)


def test_a_wrong_connection_string_is_named(ws, broker):
    assert_both_say(ws, broker, event_hubs(ws, "wrong-secret"), "check the connection string in event_hubs")
