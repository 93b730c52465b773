"""A secret in an expression shows nowhere, and its rotation is still noticed."""

import hashlib
import re
import sqlite3
from contextlib import closing

import pytest
from harness import PIPELINE, copy_pipeline, unordered

KEY = "'${file:key}'"
OLD, NEW = "hunter2's \\\"Old\t" + "sesame" * 12, "Swordfish"


def leaks(*texts):
    return re.findall("hunter|sesame|swordfish", "\n".join(texts), re.IGNORECASE)


def on_disk(ws):
    return "\n".join(path.read_text("latin1") for path in (ws / "state").rglob("*") if path.is_file())


def command(ws, *words, status=0):
    result = ws.weir(*words, "--state-dir", "state", PIPELINE, status=status)
    return result.stdout + result.log


def define(ws, sql):
    spec = copy_pipeline("u STRING")
    spec["streams"] = {"s": {"sql": sql}}
    mode = "update" if re.search("GROUP BY|DISTINCT", sql) else "append"
    spec["sinks"]["out"] = {"type": "console", "from": "s", "format": "json", "mode": mode}
    ws.pipeline(spec)


@pytest.mark.parametrize(
    "step",
    [
        {"expect": {"known": f"u = {KEY}"}},
        {"expect": {"known": {"check": f"u = {KEY}", "on_fail": "warn"}}},
        {"select": f"CAST(upper(concat(u, {KEY})) AS INT)"},
        {"select": f"transform(array(substr({KEY}, 2), u), x -> CAST(x AS INT))"},
        {"select": f"raise_error(concat(u, substr({KEY}, 1, 7)))"},
        {"select": f"date_format(current_timestamp(), concat(substr({KEY}, 1, 7), u))"},
        {"select": f"from_json(to_json(map('a', concat(u, upper({KEY})))), 'a INT', map('mode', 'FAILFAST'))"},
    ],
    ids=range(7),
)
def test_in_no_reject_and_no_log(ws, step):
    ws.write("key", OLD)
    ws.pipeline(copy_pipeline("u STRING", [step]))
    ws.write("in/1.json", [{"u": "a"}])
    log = ws.run().log
    assert "***" in log and len(ws.rejects()) + len(ws.output()) == 1
    assert not leaks(log, on_disk(ws), command(ws, "explain"), command(ws, "export", "spark"))
    assert "unter2" not in log + on_disk(ws)


def test_a_column_that_holds_it_is_left_out_of_rejects(ws):
    ws.write("key", OLD)
    steps = [
        {"deduplicate": {"by": "u"}},
        {"set": {"salted": f"concat(u, {KEY})"}},
        {"select": "CAST(salted AS INT) AS n, u"},
    ]
    ws.pipeline(copy_pipeline("u STRING", steps))
    ws.write("in/1.json", [{"u": "a"}])
    assert not leaks(ws.run().log, on_disk(ws))
    (reject,) = ws.rejects()
    assert reject["record"] == '{"u":"a","salted":"***"}'
    assert reject["message"].startswith("*** is not a valid int")


SALTED = f"(SELECT u, reverse(concat(u, {KEY})) AS t FROM events)"
TURNED = "hsifdrowSa"


def assert_hidden(*texts):
    assert "hsifdrow" not in "\n".join(texts).lower()


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT CAST(t AS INT) AS n FROM {SALTED}",
        f"SELECT CAST(b AS INT) AS n FROM (SELECT upper(a) AS b FROM (SELECT t AS a FROM {SALTED}))",
        f"SELECT CAST(e AS INT) AS n FROM (SELECT explode(array(upper(t))) AS e FROM {SALTED})",
        f"SELECT CAST(upper(t) AS INT) AS n FROM (SELECT '1' AS t FROM events UNION ALL SELECT t FROM {SALTED})",
        f"SELECT CAST(upper(t) AS INT) AS n FROM events JOIN {SALTED} b USING (u)",
        f"SELECT CAST(upper(t) AS INT) AS n, count(*) AS c FROM {SALTED} GROUP BY t",
        f"SELECT u, CAST(upper(max(t)) AS INT) AS n FROM {SALTED} GROUP BY u",
        f"SELECT CAST(a AS ARRAY<INT>) AS n FROM (SELECT array(t) AS a FROM {SALTED})",
        f"SELECT CAST(s.t AS INT) AS n FROM (SELECT struct(*) AS s FROM {SALTED})",
        f"SELECT CAST(a[0] AS INT) AS n FROM (SELECT transform(array(u), x -> upper(t)) AS a FROM {SALTED})",
        f"SELECT aggregate(array(1, 2), '1', (a, x) -> concat(CAST(a AS INT), upper(t))) AS n FROM {SALTED}",
        f"SELECT 1 / (length(t) - 10) AS n FROM (SELECT DISTINCT t FROM {SALTED})",
    ],
    ids=range(12),
)
def test_a_column_that_is_computed_from_it_is_not_shown(ws, sql):
    ws.write("key", NEW)
    define(ws, sql)
    ws.write("in/1.json", [{"u": "a"}])
    log = ws.run().log
    (reject,) = ws.rejects()
    assert "***" in reject["message"] + reject["record"]
    assert_hidden(log, str(reject))


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        (f"SELECT t, count(*) AS n FROM {SALTED} GROUP BY t", '{"t":"***","count(1)":1}'),
        (f"SELECT u, max(t) AS t FROM {SALTED} GROUP BY u", '{"u":"a","max(t)":"***"}'),
        (f"SELECT DISTINCT u, t FROM {SALTED}", '{"u":"a","t":"***"'),
        (f"SELECT a.u, b.t FROM {SALTED} a JOIN {SALTED} b ON a.t = b.t", '"key":{"t":"***"},"left":{"u":"a"'),
    ],
    ids=range(4),
)
def test_inspect_hides_such_a_column_and_a_sink_gets_it(ws, sql, state):
    ws.write("key", NEW)
    define(ws, sql)
    ws.write("in/1.json", [{"u": "a"}])
    assert [row["t"] for row in ws.run().rows] == [TURNED]
    (step,) = re.findall(r"^step (\S+):", command(ws, "inspect"), re.MULTILINE)
    shown = command(ws, "inspect", "--step", step)
    assert state in shown
    assert_hidden(shown)


def test_a_destinations_refusal_does_not_show_such_a_column(ws):
    ws.write("key", NEW)
    with closing(sqlite3.connect(ws / "out.db")) as database:
        database.execute("CREATE TABLE people(u TEXT, t TEXT CHECK (u <> 'a'))")
    spec = copy_pipeline("u STRING", [{"deduplicate": {"by": "u"}}, {"set": {"t": f"reverse(concat(u, {KEY}))"}}])
    spec["sinks"] = {
        "out": {"type": "sqlite", "from": "result", "path": "out.db", "table": "people"},
        "kept": {"type": "memory", "from": "result"},
    }
    ws.pipeline(spec)
    ws.write("in/1.json", [{"u": "a"}])
    log = ws.run().log
    (reject,) = ws.rejects()
    assert reject["record"] == '{"u":"a","t":"***"}' and "the destination refused it" in reject["message"]
    assert_hidden(log)
    assert command(ws, "inspect", "--sink", "kept") == '{"u":"a","t":"***"}\n'


def test_in_no_columns_name_however_short(ws):
    ws.write("key", "xy")
    ws.write("pin", "97")
    define(ws, f"SELECT length(concat(u, {KEY})), ${{file:pin}} > length(u) FROM events")
    ws.write("in/1.json", [{"u": "a"}])
    assert ws.run().rows == [{"length(concat(u, ***))": 3, "(*** > length(u))": True}]


@pytest.mark.parametrize(("name", "value"), [("API_TOKEN", "sesame"), ("URL", "https://me:sesame@example.com")])
def test_a_variable_can_be_a_secret_too(ws, name, value):
    steps = [{"expect": {"known": f"u = '${{{name}}}'"}}, {"deduplicate": {"by": "u"}}]
    ws.pipeline(copy_pipeline("u STRING", steps))
    ws.write("in/1.json", [{"u": "a"}])
    assert not leaks(ws.run(env={name: value}).log, on_disk(ws))
    assert [row["message"] for row in ws.rejects()] == ["the row breaks rule 'known' (u = '***')"]


def test_in_the_sql_of_a_database(ws, database):
    ws.write("key", OLD)
    database.run("CREATE TABLE t (id BIGINT)")
    steps = [{"join": {"with": "one", "using": "id"}}]
    spec = database.pipeline(steps=steps, sql=f"INSERT INTO t SELECT n + length({KEY}) FROM batch")
    spec["tables"] = {"one": database.address | {"query": f"SELECT 1 AS id, length({KEY}) AS n"}}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    assert not leaks(ws.run().log, on_disk(ws), command(ws, "inspect"), command(ws, "explain"))
    assert database.column() == [2 * len(OLD)]


def digest(user):
    return hashlib.sha256((user + OLD).encode()).hexdigest()


# Each with what it gives for the user "a" the second time, and whether the secret itself is part of its state.
HASH = f"sha2(concat(u, {KEY}), 256)"
QUERIES = {
    "key": (f"SELECT {HASH} AS h, count(*) AS n FROM events GROUP BY 1", [[digest("a"), 2]], True),
    "aggregate": (
        f"SELECT u, count_if(u <> {KEY}), count(*) AS n FROM events GROUP BY u HAVING max(u) <> {KEY}",
        [["a", 2, 2]],
        True,
    ),
    "join": (
        f"SELECT a.u FROM events a JOIN events b ON a.u = b.u AND concat(a.u, b.u) <> {KEY}",
        [["a"]] * 3,
        True,
    ),
    "a column without AS": (f"SELECT DISTINCT {HASH} FROM events", [[digest("a")]], False),
    "a stored column without AS": (
        f"SELECT a.* FROM (SELECT u, {HASH} FROM events) a JOIN events b ON a.u = b.u",
        [["a", digest("a")]] * 3,
        False,
    ),
}


def again(ws):
    ws.write("in/2.json", [{"u": "a"}])
    return unordered([list(row.values()) for row in ws.run().rows])


def assert_rotation_is_refused(ws):
    ws.write("key", NEW)
    refusals = [ws.run(status=78).log, ws.check(status=78).log]
    assert all("with another secret" in text for text in refusals)
    (step,) = re.findall(r"^step (\S+):", overview := command(ws, "inspect"), re.MULTILINE)
    assert not leaks(*refusals, overview, command(ws, "inspect", "--step", step, status=None))
    ws.write("key", OLD)


@pytest.mark.parametrize("kind", QUERIES)
def test_in_no_checkpoint(ws, kind):
    sql, want, defines_state = QUERIES[kind]
    ws.write("key", OLD)
    define(ws, sql)
    ws.write("in/1.json", [{"u": "a"}])
    result = ws.run()
    assert not leaks(result.log, result.stdout, on_disk(ws), command(ws, "inspect"), command(ws, "explain"))
    if defines_state:
        assert_rotation_is_refused(ws)
    (ws / "key").rename(ws / "moved")
    define(ws, sql.replace("file:key", "file:moved"))
    assert again(ws) == want
    assert not leaks(on_disk(ws))


def test_each_checkpoint_has_a_fingerprint_of_its_own(ws):
    ws.write("key", OLD)
    define(ws, QUERIES["key"][0])
    ws.write("in/1.json", [{"u": "a"}])
    stored = set()
    for folder in ("one", "two"):
        ws.weir("run", "--available-now", "--state-dir", folder, PIPELINE)
        with closing(sqlite3.connect(ws / folder / "pipeline.db")) as database:
            stored |= set(database.execute("SELECT value FROM kv WHERE space = 'parts' AND instr(value, 'groups')"))
    assert len(stored) == 2


def as_first_released(ws, sql):
    """That release stored a secret as it still stores any other text, and had no record of having cleaned up."""
    define(ws, sql.replace(KEY, "'${PLAIN}'"))
    ws.write("in/1.json", [{"u": "a"}])
    ws.run(env={"PLAIN": OLD})
    with closing(sqlite3.connect(ws / "state/pipeline.db", isolation_level=None)) as database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("DELETE FROM kv WHERE space = 'pipeline' AND key = CAST('secrets' AS BLOB)")
        database.execute("INSERT INTO blobs VALUES (-1, ?)", [OLD.encode() * 1000])
        database.execute("DELETE FROM blobs WHERE id = -1")
    assert leaks(on_disk(ws))
    ws.write("key", OLD)
    define(ws, sql)


@pytest.mark.parametrize("kind", QUERIES)
def test_a_checkpoint_that_has_it_in_clear_goes_on_and_is_cleaned(ws, kind):
    sql, want, defines_state = QUERIES[kind]
    as_first_released(ws, sql)
    assert not leaks(command(ws, "inspect"), ws.check().log)
    if kind in ("key", "aggregate"):
        assert_rotation_is_refused(ws)
    daemon = ws.start()
    daemon.wait_for_log("continuing after batch")
    daemon.kill()
    assert not leaks(on_disk(ws))
    assert again(ws) == want
    if defines_state:
        assert_rotation_is_refused(ws)
