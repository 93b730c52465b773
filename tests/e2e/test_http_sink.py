"""The http sink: what it sends, what each answer leads to, and repeats only under the same key."""

import base64
import json
import re
import threading

import pytest
from harness import KILLED, copy_pipeline, crash_points
from web_server import HANG_UP

CLOCK = [{"set": {"clock": "unix_micros(current_timestamp())"}}]  # Differs if a batch is computed twice.


def lay_out(ws, web, batches=([1, 2, 3],), steps=(), **sink):
    spec = copy_pipeline("id BIGINT, pad STRING", steps, {"max_files_per_trigger": 1})
    spec["sinks"]["hook"] = {"type": "http", "from": spec["sinks"]["out"]["from"], "url": web.url} | sink
    ws.pipeline(spec)
    for number, batch in enumerate(batches):
        ws.write(f"in/{number}.json", [{"id": value, "pad": "x" * 60} for value in batch])
    return spec


def ids(rows):
    return [row["id"] for row in rows]


@pytest.mark.parametrize(
    ("options", "content_type", "bodies"),
    [
        ({}, "application/x-ndjson", ['{"id":1}\n{"id":2}\n{"id":3}\n']),
        ({"body": "array", "max_rows": 2}, "application/json", ['[{"id":1},{"id":2}]', '[{"id":3}]']),
        ({"body": "array", "max_bytes": 19}, "application/json", ['[{"id":1},{"id":2}]', '[{"id":3}]']),
        ({"body": "row", "headers": {"Content-Type": "a/b"}}, "a/b", ['{"id":1}', '{"id":2}', '{"id":3}']),
    ],
)
def test_bodies(ws, web, options, content_type, bodies):
    lay_out(ws, web, steps=[{"select": "id"}], **options)
    ws.run()
    assert [request.body for request in web.requests] == bodies
    assert {request.headers["Content-Type"] for request in web.requests} == {content_type}
    assert len({request.key for request in web.requests}) == len(bodies)


def test_method_headers_and_basic_authentication(ws, web):
    lay_out(ws, web, method="PUT", headers={"X-Team": "a b"}, url=web.url.replace("//", "//me:p%40ss@") + "?x=1")
    ws.run()
    (request,) = web.requests
    assert (request.method, request.path, request.headers["X-Team"]) == ("PUT", "/hook?x=1", "a b")
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"me:p@ss"


@pytest.mark.parametrize("answer", [408, 409, 425, 429, 500, 503, HANG_UP])
def test_a_passing_failure_repeats_that_request_alone(ws, web, answer):
    lay_out(ws, web, steps=CLOCK, max_rows=1)
    web.in_turn(200, answer)
    ws.run()
    assert [ids(request.rows) for request in web.requests] == [[1], [2], [2], [3]]
    assert web.rows() == ws.output()


def test_retry_after_is_honoured(ws, web):
    lay_out(ws, web)
    web.in_turn((429, {"Retry-After": 2}, ""))
    ws.run()
    first, second = web.requests
    assert second.time - first.time >= 2


@pytest.mark.parametrize(
    ("status", "location", "advice"),
    [
        *((status, "", "credentials") for status in (401, 403)),
        *((status, "", "`url`") for status in (404, 410)),
        (405, "", "`method`"),
        (407, "", "proxy"),
        (415, "", "Content-Type"),
        (402, "", "The batch is safe"),
        *((status, "/elsewhere", "redirects") for status in (301, 307, 308)),
        *((302, place, "redirects") for place in ("", "/hook/", "https://127.0.0.1/hook", "/Maintenance.html")),
        (302, "/users/sign_in?next=/hook", "login page"),
        (303, "https://id.invalid/start?redirect_uri=x", "login page"),
    ],
)
def test_an_answer_that_holds_the_pipeline(ws, web, status, location, advice):
    ws.write("token", "sesame-1234\n")
    lay_out(ws, web, ([1], [2]), headers={"Authorization": "Bearer ${file:token}"})
    web.answer = lambda _: (status, {"Location": location}, "unknown token sesame-1234")
    daemon = ws.start()
    daemon.wait_for_log(rf"sink 'hook'.* answered {status} \(unknown token \*\*\*\).*{advice}")
    assert {request.path for request in web.requests} == {"/hook"}
    web.answer = lambda _: 204
    daemon.wait_for_log("batch 1: ")
    assert "sesame" not in daemon.stop().log
    assert ids(web.rows()) == ids(ws.output()) == [1, 2]
    assert ws.rejects() == []


@pytest.mark.parametrize(
    ("status", "location"),
    [(303, "/jobs/7"), (303, ""), (302, "/hook"), (302, "thanks"), (302, "https://pages.invalid/echo?key=login")],
)
def test_a_redirect_to_the_result_is_a_delivery(ws, web, status, location):
    lay_out(ws, web, ([1], [2]))
    web.answer = lambda _: (status, {"Location": location}, "")
    log = ws.run().log
    assert ([ids(request.rows) for request in web.requests], ws.rejects()) == ([[1], [2]], [])
    assert log.count("taken to mean that it has the rows") == (status == 302)


def test_a_result_beside_the_address_is_no_login_page(ws, web):
    lay_out(ws, web, url=f"{web.url}/logins/new")
    web.answer = lambda _: (303, {"Location": "17"}, "")
    ws.run()
    assert len(web.requests) == 1


def test_the_key_is_a_quoted_string(ws, web):
    lay_out(ws, web)
    ws.run()
    assert re.fullmatch('"[-0-9a-f]+"', web.requests[0].key)


def take_up_to(web, size):
    """Returns the list to which the requests that the server takes are added."""
    taken = []

    def answer(request):
        if len(request.body) > size:
            return 413
        taken.append(request)
        return 200

    web.answer = answer
    return taken


def once_by_key(requests):
    return [row for request in {request.key: request for request in requests}.values() for row in request.rows]


@pytest.mark.parametrize("body", ["lines", "array"])
def test_a_request_that_is_too_large_is_split_and_only_a_large_row_is_rejected(ws, web, body):
    lay_out(ws, web, (), body=body, max_rows=100)
    ws.write("in/1.json", [{"id": value, "pad": "x" * (2000 if value in (7, 8, 130) else 60)} for value in range(250)])
    taken = take_up_to(web, 1000)
    ws.run()
    assert [row["id"] for request in taken for row in request.rows] == sorted(set(range(250)) - {7, 8, 130})
    assert len({request.key for request in web.requests}) == len(web.requests) < 2 * len(taken)
    found = [(json.loads(row["record"])["id"], row["origin"]["line"]) for row in ws.rejects()]
    assert found == [(7, 8), (8, 9), (130, 131)] and "alone is too large" in ws.rejects()[0]["message"]


@pytest.mark.parametrize("visit", [2, 3, 5, 7])
def test_parts_keep_their_keys_over_a_crash_though_the_server_now_takes_more(ws, web, visit):
    lay_out(ws, web, [range(40)], max_rows=20)
    before = take_up_to(web, 500)
    ws.run(crash_at=f"http_answered:{visit}", status=KILLED)
    after = take_up_to(web, 1 << 20)
    ws.run()
    web.rows()
    assert (ids(once_by_key(before + after)), ws.rejects()) == (list(range(40)), [])


def test_a_failure_repeats_that_part_alone(ws, web):
    lay_out(ws, web, [range(4)])
    web.in_turn(413, 200, 503)
    ws.run()
    assert [ids(request.rows) for request in web.requests] == [[0, 1, 2, 3], [0, 1], [2, 3], [2, 3]]
    assert web.requests[2].key == web.requests[3].key


def test_an_answer_about_the_body_rejects_the_rows_of_that_request(ws, web):
    lay_out(ws, web, ([1, 2, 3, 4, 5],), max_rows=2)
    web.in_turn(200, (422, {}, "no\nthanks"))
    ws.run()
    assert [ids(request.rows) for request in web.requests] == [[1, 2], [3, 4], [5]]
    found = [
        (row["reason"], row["step"], json.loads(row["record"])["id"], row["origin"]["line"]) for row in ws.rejects()
    ]
    assert found == [("sink", "hook", 3, 3), ("sink", "hook", 4, 4)]
    assert "answered 422 (no thanks)" in ws.rejects()[0]["message"]


def test_the_server_goes_away_in_the_middle_of_a_batch(ws, web):
    lay_out(ws, web, (range(10), range(10, 20)), CLOCK, max_rows=3)

    def leave(request):
        if len(web.requests) < 2:
            return 200
        web.stop()
        return HANG_UP

    web.answer = leave
    daemon = ws.start()
    daemon.wait_for_log("sink 'hook': no answer from http://127.0.0.1.*The batch is safe", count=2)
    web.answer = lambda _: 200
    web.start()
    daemon.wait_for_log("batch 1: ")
    daemon.stop()
    assert web.rows() == ws.output() and ids(ws.output()) == list(range(20))


@pytest.mark.parametrize("timeout", ["200ms", "1 hour"])
def test_a_silent_server_holds_neither_a_retry_nor_a_stop(ws, web, timeout):
    lay_out(ws, web, steps=CLOCK, timeout=timeout)
    released = threading.Event()
    web.answer = lambda _: released.wait() and 200
    daemon = ws.start()
    daemon.wait_until(lambda: len(web.requests) >= (2 if timeout == "200ms" else 1))
    assert "without" not in daemon.stop().log
    released.set()
    ws.run()
    assert web.rows() == ws.output() and ids(ws.output()) == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "trusted", "good"),
    [("IP:127.0.0.1", True, True), ("IP:127.0.0.1", False, False), ("DNS:other.invalid", True, False)],
)
def test_certificates_are_verified(ws, web, name, trusted, good):
    certificate = web.secure(ws.path, name)
    lay_out(ws, web, **({"ca_file": str(certificate)} if trusted else {}))
    daemon = ws.start()
    daemon.wait_for_log("batch 0: " if good else "sink 'hook'.*certificate")
    daemon.stop()
    assert ids(web.rows()) == ([1, 2, 3] if good else [])


OWN_POINTS = [*crash_points("connectors/http"), "spool_written", "spool_released"]


@pytest.mark.parametrize("point", [*OWN_POINTS, *crash_points("engine")])
def test_killed_at_a_crash_point(ws, web, point):
    """The pipeline is edited in between, which must not change a request that may have been sent."""
    spec = lay_out(ws, web, [range(start, start + 900) for start in (0, 900, 1800)], CLOCK, max_rows=400)
    web.answer = lambda request: 400 if request.rows[0]["id"] == 900 else 200
    statuses = []
    for visit in (1, 2, 3):
        statuses.append(ws.run(crash_at=f"{point}:{visit}", status=None).status)
        spec["sinks"]["hook"]["max_rows"] -= 50
        ws.pipeline(spec)
    assert set(statuses) <= {0, KILLED} and (KILLED in statuses or point not in OWN_POINTS)
    ws.run()
    assert web.rows() == ws.output() and ids(ws.output()) == list(range(2700))
    refused = next(request for request in web.requests if request.rows[0]["id"] == 900)
    assert [json.loads(row["record"])["id"] for row in ws.rejects()] == ids(refused.rows)


@pytest.mark.parametrize(
    ("sink", "words"),
    [
        ({"url": "file:///etc/hostname"}, "must start with https://"),
        ({"headers": {"X-A": "one\r\nX-B: two"}}, "line break"),
        ({"headers": {"Idempotency-Key": "mine"}}, "weir sets Idempotency-Key"),
        ({"body": "row", "max_rows": 5}, "one row a request"),
    ],
)
def test_check_finds(ws, web, sink, words):
    lay_out(ws, web, **sink)
    assert words in ws.check(status=78).log


@pytest.mark.parametrize("status", [400, 413])
def test_over_max_rejects_the_batch_stays_pending_and_no_row_is_both_sent_and_rejected(ws, web, status):
    ws.pipeline(lay_out(ws, web, [range(10)], max_rows=2) | {"max_rejects": 3})
    web.answer = lambda request: 200 if request.rows[0]["id"] == 0 else status
    for _ in range(2):
        assert "max_rejects" in ws.run(status=1).log
    taken = take_up_to(web, 1 << 20)
    ws.run()
    sent, rejected = ids(once_by_key(taken)), [json.loads(row["record"])["id"] for row in ws.rejects()]
    assert (sent, rejected) == (list(range(2, 10)), [])
