"""A finite run takes a folder's pipelines in the order of who writes what."""

import shutil

import pytest
import yaml
from delta_tables import ids, table_rows
from harness import ROOT

JSON = {"type": "files", "format": "json"}
TYPED = JSON | {"schema": "id BIGINT", "settle": "0s"}


def define(ws, name, source, sink, sql=None, **top_level):
    streams = {"streams": {"result": {"sql": sql}}} if sql else {}
    sinks = {"out": {"from": "result" if sql else "events"} | sink}
    spec = {"sources": {"events": source}} | streams | {"sinks": sinks} | top_level
    ws.write(f"{name}.yaml", yaml.safe_dump(spec, sort_keys=False))


def delta(path):
    return {"type": "delta", "path": path}


def output_ids(ws, folder="out"):
    return sorted(row["id"] for row in ws.output(folder))


def two_nights(ws):
    """The reader's file sorts first. It has to have each row after the run that brought it."""
    for night in (1, 2):
        ws.write(f"in/{night}.json", [{"id": night}])
        log = ws.run(path=".").log
        assert output_ids(ws) == list(range(1, night + 1))
        assert log.index("writer: finished") < log.index("reader: starting")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (delta("lake/t"), delta("./lake/../lake/t/")),
        (delta("lake/t"), delta("link/t")),
        (JSON | {"path": "lake"}, TYPED | {"path": "lake"}),
        (JSON | {"path": "lake"}, JSON | {"path": "lake", "settle": "0s"}),
        (JSON | {"path": "lake/a/b"}, TYPED | {"path": "lake", "recursive": True}),
        (JSON | {"path": "lake/day=1"}, TYPED | {"path": "lake"}),
        (JSON | {"path": "lake", "partition_by": "day"}, TYPED | {"path": "lake/day=1"}),
    ],
)
def test_one_run_carries_a_row_through_a_local_place(ws, written, read):
    (ws / "lake").mkdir()
    (ws / "link").symlink_to("lake")
    define(ws, "writer", TYPED | {"path": "in"}, written, "SELECT id, 1 AS day FROM events")
    define(ws, "reader", read, JSON | {"path": "out"}, "SELECT id FROM events")
    two_nights(ws)


def test_one_run_carries_a_row_through_a_bucket(ws, bucket):
    table = bucket.options | delta(bucket.url("t"))
    define(ws, "writer", TYPED | {"path": "in"}, table)
    define(ws, "reader", table | {"path": table["path"].replace("s3:", "s3a:")}, JSON | {"path": "out"})
    two_nights(ws)


@pytest.mark.parametrize("option", ["topics", "topic_pattern"])
def test_one_run_carries_a_row_through_a_topic(ws, broker, option):
    topic, kafka = broker.topic(), {"type": "kafka", "brokers": broker.address, "format": "json"}
    define(ws, "writer", TYPED | {"path": "in"}, kafka | {"topic": topic})
    source = kafka | {option: topic if option == "topics" else f"{topic}.*", "schema": "id BIGINT"}
    define(ws, "reader", source, JSON | {"path": "out"}, "SELECT id FROM events")
    two_nights(ws)


def join_with(ws, written, table):
    define(ws, "writer", TYPED | {"path": "in"}, written)
    sql = "SELECT events.id FROM events JOIN known ON events.id = known.id"
    define(ws, "reader", TYPED | {"path": "in"}, JSON | {"path": "out"}, sql, tables={"known": table})
    two_nights(ws)


@pytest.mark.parametrize("table", [delta("known"), TYPED | {"path": "known"}])
def test_a_lookup_table_is_written_before_it_is_joined(ws, table):
    join_with(ws, {key: table[key] for key in table.keys() - {"schema", "settle"}}, table)


@pytest.mark.parametrize("reads", [{"table": "known"}, {"query": "SELECT id FROM Known"}])
def test_a_database_table_is_written_before_it_is_joined(ws, database, reads):
    join_with(ws, database.address | {"table": "known"}, database.address | reads)


def test_files_are_archived_before_the_archive_is_read(ws):
    define(ws, "writer", TYPED | {"path": "in", "after_read": {"archive": "old"}}, JSON | {"path": "first"})
    define(ws, "reader", TYPED | {"path": "old"}, JSON | {"path": "out"})
    two_nights(ws)


def test_the_medallion_example_reaches_gold_in_its_first_run(ws):
    shutil.copytree(ROOT / "examples/medallion", ws / "medallion")
    log = ws.run(path="medallion", env={"LAKE": str(ws / "lake")}).log
    gold = [(row["country"], row["orders"], row["revenue"]) for row in table_rows(ws / "lake/gold", "country")]
    assert gold == [("no", 1, 40), ("pt", 2, 20)]
    assert "'silver' is not known" not in log and "'bronze' is not known" not in log


def chain(ws, **first):
    define(ws, "c-bronze", TYPED | {"path": "in"}, delta("bronze"), **first)
    define(ws, "b-silver", delta("bronze"), delta("silver"))
    define(ws, "a-gold", delta("silver"), delta("gold"))
    ws.write("in/1.json", [{"id": 1}])


def test_a_reader_may_name_a_column_that_this_run_adds(ws):
    chain(ws)
    ws.run(path=".")
    define(
        ws, "c-bronze", TYPED | {"path": "in"}, delta("bronze") | {"merge_schema": True}, "SELECT *, 5 AS n FROM events"
    )
    define(ws, "b-silver", delta("bronze"), delta("silver"), "SELECT id * n AS id FROM events")
    ws.write("in/2.json", [{"id": 2}])
    ws.run(path=".")
    assert ids(ws / "gold") == [1, 10]


@pytest.mark.parametrize(("fault", "status"), [({"on_error": "fail"}, 1), ({"triger": "1s"}, 78)])
def test_a_failure_fails_those_below_and_no_other(ws, fault, status):
    chain(ws)
    define(ws, "apart", TYPED | {"path": "in"}, JSON | {"path": "out"})
    ws.run(path=".")
    define(ws, "c-bronze", TYPED | {"path": "in"}, delta("bronze"), **fault)
    ws.write("in/2.json", 'not json\n{"id": 2}\n')
    log = ws.run(path=".", status=status).log
    assert "b-silver: not run, because it reads what 'c-bronze' writes, and that pipeline" in log
    assert "a-gold: not run, because it reads what 'b-silver' writes" in log
    assert "a-gold: starting" not in log and output_ids(ws) == [1, 2]


def test_a_reader_that_is_invalid_at_its_turn_fails_those_below(ws):
    chain(ws)
    define(ws, "b-silver", delta("bronze"), delta("silver"), "SELECT nothing FROM events")
    log = ws.run(path=".", status=78).log
    assert "nothing" in log and "a-gold: not run" in log and ids(ws / "bronze") == [1]


def test_a_disabled_writer_is_not_waited_for(ws):
    chain(ws)
    ws.run(path="c-bronze.yaml")
    define(ws, "c-bronze", TYPED | {"path": "in"}, delta("bronze"), enabled=False)
    ws.run(path=".")
    assert ids(ws / "gold") == [1]


def test_files_with_their_own_finite_trigger_are_ordered_too(ws):
    define(ws, "writer", TYPED | {"path": "in"}, delta("t"), trigger="available_now")
    define(ws, "reader", delta("t"), JSON | {"path": "out"}, trigger="available_now")
    ws.write("in/1.json", [{"id": 1}])
    ws.start(path=".").wait()
    assert output_ids(ws) == [1]


def held(ws, flag):
    """A sink that takes its batch only once the file `flag` exists."""
    return {"type": "exec", "command": ["sh", "-c", f"cat >/dev/null; until [ -e {ws / flag} ]; do sleep 0.05; done"]}


def test_independent_pipelines_run_side_by_side(ws):
    """The first writes below the folder that the second reads, but where that does not look."""
    sinks = {"out": JSON | {"from": "events", "path": "in/copy"}, "slow": held(ws, "go") | {"from": "events"}}
    define(ws, "a", TYPED | {"path": "in"}, {}, sinks=sinks)
    define(ws, "b", TYPED | {"path": "in"}, {"type": "exec", "command": ["sh", "-c", f"cat >{ws / 'go'}"]})
    ws.write("in/1.json", [{"id": 1}])
    assert "runs after" not in ws.run(path=".").log


def test_a_signal_starts_nothing_more(ws):
    sinks = {"out": delta("t") | {"from": "events"}, "slow": held(ws, "never") | {"from": "events"}}
    define(ws, "writer", TYPED | {"path": "in"}, {}, sinks=sinks)
    define(ws, "reader", delta("t"), JSON | {"path": "out"})
    ws.write("in/1.json", [{"id": 1}])
    run = ws.start("--available-now", path=".")
    run.wait_until(lambda: list(ws.path.glob("t/_delta_log/*.json")))
    assert "reader: starting" not in run.stop().log


def test_a_cycle_starts_where_rows_come_in_and_is_warned_of(ws):
    sources = {"events": TYPED | {"path": "in"}, "back": TYPED | {"path": "loop"}}
    define(ws, "z", {}, delta("t"), "SELECT id FROM events UNION ALL SELECT id FROM back", sources=sources)
    define(ws, "a", delta("t"), JSON | {"path": "loop"}, "SELECT id + 1 AS id FROM events")
    (ws / "loop").mkdir()
    ws.write("in/1.json", [{"id": 1}])
    assert "./z.yaml and ./a.yaml read each other's output" in ws.run(path=".").log
    assert output_ids(ws, "loop") == [2]
    ws.run(path=".")
    assert output_ids(ws, "loop") == [2, 3]


def test_a_cycle_gives_way_at_its_lookup_table(ws):
    sql = "SELECT events.id FROM events LEFT ANTI JOIN seen ON events.id = seen.id"
    define(ws, "writer", TYPED | {"path": "in"}, delta("t"), sql, tables={"seen": TYPED | {"path": "out"}})
    define(ws, "reader", delta("t"), JSON | {"path": "out"})
    ws.write("out/first.json", [{"id": 0}])
    two_nights(ws)
