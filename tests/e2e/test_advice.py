"""The commands that errors recommend, followed to the letter, give the right totals."""

import re
import shlex
import shutil

import pyarrow as pa
import pytest
import yaml
from control import Fleet
from delta_tables import delta_pipeline, set_properties, table_rows
from deltalake import DeltaTable, write_deltalake
from harness import KILLED, copy_pipeline, json_lines, unordered
from kafka_clusters import to_kafka

SUMS = [{"aggregate": {"by": "id", "compute": "sum(amount) AS total"}}]
SCHEMA = "id BIGINT, amount BIGINT"


def commands(log):
    return [shlex.split(command) for command in re.findall(r"`weir ([^`]*)`", log)]


def start_over(ws, log, file="pipeline.yaml", database=None, broker=None):
    """Does each thing that the message lists, and fails on one that it does not know."""
    steps, command = re.search(r"from what the sources hold now, (.*?)(?:and then )?run `weir ([^`]*)`", log).groups()
    spec = yaml.safe_load((ws / file).read_text())
    for step in steps.split(", ")[:-1]:
        if found := re.fullmatch(r"move away the output of sink '(.*)'", step):
            shutil.rmtree((ws / file).parent / spec["sinks"][found[1]]["path"], ignore_errors=True)
        elif found := re.fullmatch(r"empty the table of sink '(.*)'", step):
            database.run(f"DELETE FROM {spec['sinks'][found[1]]['table']}")
        elif step == "undo what the statements of sink 'out' have written":
            database.run("DELETE FROM t")
        elif step == "have the receiver of sink 'out' discard what it got":
            (ws / "received.json").unlink(missing_ok=True)
        elif found := re.fullmatch(r"give sink '(.*)' a new topic", step):
            spec["sinks"][found[1]]["topic"] = broker.topic()
            ws.pipeline(spec, file)
        elif found := re.fullmatch(r"remove (\w+) from source '(.*)'", step):
            del spec["sources"][found[2]][found[1]]
            ws.pipeline(spec, file)
        elif found := re.fullmatch(r"put back the files that source '(.*)' has read and removed", step):
            source = spec["sources"][found[1]]
            for path in (ws / source["after_read"]["archive"]).iterdir():
                path.rename(ws / source["path"] / path.name)
        else:
            assert step in ("move the checkpoint away", "move that file away")
            (ws / "state/pipeline.db").rename(ws / "damaged.db")
    ws.weir(*shlex.split(command), "--yes")
    return spec


def follow(ws, log, purpose):
    ws.weir(*shlex.split(re.search(f"{purpose}, run `weir ([^`]*)`", log)[1]), "--yes")


def append(ws, *rows, **options):
    write_deltalake(ws / "table", pa.Table.from_pylist([*rows]), mode="append", **options)


def from_table(steps=(), source=None, **sink):
    spec = copy_pipeline(steps=steps)
    spec["sources"]["events"] = {"type": "delta", "path": "table"} | (source or {})
    if sink:
        spec["sinks"]["out"] = {"from": spec["sinks"]["out"]["from"]} | sink
    return spec


def erase_a_customer(ws, spec):
    """Returns the log of the run that stops at the delete. The table then has 7 with 10 and with 1."""
    append(ws, {"id": 7, "amount": 10}, {"id": 42, "amount": 5})
    ws.pipeline(spec)
    ws.run()
    DeltaTable(ws / "table").delete("id = 42")
    append(ws, {"id": 7, "amount": 1})
    return ws.run(status=1).log


def test_a_delete_upstream_of_an_aggregate(ws):
    log = erase_a_customer(ws, from_table(SUMS, type="console", mode="update", format="json"))
    assert commands(log) == [["reset", "pipeline.yaml", "--all", "--state-dir", str(ws / "state")]]
    start_over(ws, log)
    assert ws.run().rows == [{"id": 7, "total": 11}]


@pytest.mark.parametrize("source", [{}, {"starting_version": 0}])
def test_a_delete_upstream_of_a_sink_that_appends(ws, source):
    start_over(ws, erase_a_customer(ws, from_table(source=source)))
    ws.run()
    assert unordered(ws.output()) == unordered([{"id": 7, "amount": 10}, {"id": 7, "amount": 1}])


@pytest.mark.parametrize("options", [{"mode": "update", "merge": {"key": "id"}}, {"mode": "complete"}])
def test_a_delete_upstream_of_a_table_of_totals(ws, options):
    log = erase_a_customer(ws, from_table(SUMS, type="delta", path="out", **options))
    assert ("move away" in log) == ("merge" in options)
    start_over(ws, log)
    ws.run()
    assert table_rows(ws / "out") == [{"id": 7, "total": 11}]


def test_a_delete_upstream_of_a_database(ws, database):
    start_over(ws, erase_a_customer(ws, from_table(**database.address, table="t")), database=database)
    ws.run()
    assert database.rows("SELECT * FROM t ORDER BY amount") == [(7, 1), (7, 10)]


def test_lost_kafka_records_do_not_double_the_other_partitions(ws, broker):
    topic = broker.topic(partitions=2)
    broker.send(topic, [{"id": 1}], partition=1)
    ws.pipeline(broker.pipeline(topic))
    ws.run()
    broker.send(topic, [{"id": 2}, {"id": 3}])
    broker.delete_before(topic, 1)
    start_over(ws, ws.run(status=1).log)
    ws.run()
    assert sorted(row["id"] for row in ws.output()) == [1, 3]


def summing(by="id", source=None, **sink):
    spec = copy_pipeline(SCHEMA, [{"aggregate": {"by": by, "compute": "sum(amount) AS total"}}], source)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "mode": "complete", "format": "json"} | sink
    return spec


@pytest.mark.parametrize("command", ["check", "run"])
def test_an_edit_of_a_steps_keys(ws, command):
    ws.pipeline(summing(source={"after_read": {"archive": "old"}}))
    ws.write("in/1.json", [{"id": 1, "amount": 1}, {"id": 2, "amount": 2}])
    ws.run()
    ws.pipeline(summing("id > 0 AS id", source={"after_read": {"archive": "old"}}))
    ws.write("in/2.json", [{"id": 3, "amount": 4}])
    start_over(ws, getattr(ws, command)(status=78).log)
    assert ws.run().rows == [{"id": True, "total": 7}]


def test_an_edited_step_can_count_from_now_on(ws):
    ws.pipeline(summing())
    ws.write("in/1.json", [{"id": 1, "amount": 1}])
    ws.run()
    ws.pipeline(summing("id > 0 AS id"))
    ws.write("in/2.json", [{"id": 3, "amount": 4}])
    follow(ws, ws.run(status=78).log, "If the step should count only rows from now on")
    assert ws.run().rows == [{"id": True, "total": 4}]


@pytest.mark.parametrize("has_old_files", [True, False])
def test_another_folder_under_an_old_id(ws, has_old_files):
    ws.pipeline(summing())
    ws.write("in/1.json", [{"id": 1, "amount": 1}])
    ws.run()
    if has_old_files:
        (ws / "in").rename(ws / "new")
    ws.write("new/2.json", [{"id": 1, "amount": 2}])
    ws.pipeline(summing(source={"path": "new"}))
    log = ws.run(status=78).log
    if has_old_files:
        start_over(ws, log)
    else:
        follow(ws, log, "If the source now has only rows that were never read")
    assert ws.run().rows == [{"id": 1, "total": 3}]


def test_a_step_that_was_removed(ws):
    ws.pipeline(copy_pipeline(steps=[{"deduplicate": {"by": "id"}}]))
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    ws.pipeline(copy_pipeline())
    ws.write("in/2.json", [{"id": 2}])
    follow(ws, ws.run(status=78).log, "If it was removed, and nothing takes its place")
    ws.run()
    assert ws.output() == [{"id": 1}, {"id": 2}]


def copy_twice(ws, sink):
    """Copies the rows 1 and 2, in two runs. `backup` is the state folder between them."""
    ws.pipeline(copy_pipeline() | {"sinks": {"out": {"from": "events"} | sink}})
    for number in (1, 2):
        ws.write(f"in/{number}.json", [{"id": number}])
        ws.run()
        if number == 1:
            shutil.copytree(ws / "state", ws / "backup")


def restore(ws):
    shutil.rmtree(ws / "state")
    (ws / "backup").rename(ws / "state")


def seal(ws):
    ws.run("--flush")


def damage(ws):
    (ws / "state/pipeline.db").write_bytes(b"")


def overwrite(ws):
    ws.write("state/pipeline.db", "some notes\n" * 50)


def lose_output(ws):
    shutil.rmtree(ws / "out")


@pytest.mark.parametrize("kind", ["files", "delta"])
@pytest.mark.parametrize("mishap", [restore, seal, damage, overwrite, lose_output])
def test_a_mishap_with_the_checkpoint_or_the_output(ws, kind, mishap):
    copy_twice(ws, {"type": kind, "path": "out"})
    mishap(ws)
    ws.write("in/3.json", [{"id": 3}])
    start_over(ws, ws.run(status=78 if mishap is seal else 1).log)
    ws.run()
    assert (table_rows(ws / "out") if kind == "delta" else ws.output()) == [{"id": 1}, {"id": 2}, {"id": 3}]


def test_a_database_that_is_ahead_of_the_checkpoint(ws, database):
    copy_twice(ws, database.address | {"table": "t"})
    restore(ws)
    start_over(ws, ws.run(status=1).log, database=database)
    ws.run()
    assert database.column() == [1, 2]


def test_a_sink_can_go_on_without_its_earlier_output(ws):
    copy_twice(ws, {"type": "files", "path": "out"})
    lose_output(ws)
    ws.write("in/3.json", [{"id": 3}])
    follow(ws, ws.run(status=1).log, "To go on without the earlier output")
    ws.run()
    assert ws.output() == [{"id": 3}]


def test_a_sink_that_was_moved_can_take_only_new_rows(ws):
    copy_twice(ws, {"type": "files", "path": "out"})
    ws.pipeline(copy_pipeline(sink={"path": "moved"}))
    ws.write("in/3.json", [{"id": 3}])
    follow(ws, ws.run(status=78).log, "If the sink needs only rows from now on")
    ws.run()
    assert ws.output("moved") == [{"id": 3}]


RECEIVER = {"type": "exec", "command": ["sh", "-c", "cat >>received.json"]}


@pytest.mark.parametrize("kind", ["files", "delta", "exec"])
@pytest.mark.parametrize("starts_over", [True, False])
def test_a_committed_batch_whose_staged_output_is_gone(ws, kind, starts_over):
    """The batch is too large to be kept in the checkpoint."""
    copy_twice(ws, RECEIVER if kind == "exec" else {"type": kind, "path": "out"})
    place, lost = ws / ("state/pipeline.db.spool" if kind == "exec" else "out"), range(100, 100_000)
    before = set(place.rglob("*"))
    ws.write("in/lost.json", [{"id": number} for number in lost])
    ws.run(crash_at="batch_committed", status=KILLED)
    max(set(place.rglob("*")) - before, key=lambda path: path.stat().st_size).unlink()
    log = ws.run(status=1).log
    if starts_over:
        start_over(ws, log)
    else:
        follow(ws, log, "To go on without th(?:is|at) batch's rows")
    ws.write("in/3.json", [{"id": 3}])
    ws.run()
    read = {"files": ws.output, "delta": lambda: table_rows(ws / "out")}
    rows = read[kind]() if kind in read else json_lines((ws / "received.json").read_text())
    assert sorted(row["id"] for row in rows) == [1, 2, 3, *(lost if starts_over else ())]


def test_statements_that_are_ahead_of_the_checkpoint(ws, database):
    database.run("CREATE TABLE t (id BIGINT)")
    copy_twice(ws, database.address | {"sql": "INSERT INTO t SELECT id FROM batch"})
    restore(ws)
    start_over(ws, ws.run(status=1).log, database=database)
    ws.run()
    assert database.column() == [1, 2]


def test_a_topic_that_is_ahead_of_the_checkpoint(ws, broker):
    copy_twice(ws, {"type": "kafka", "brokers": broker.address, "topic": broker.topic()})
    restore(ws)
    spec = start_over(ws, ws.run(status=1).log, broker=broker)
    ws.run()
    assert broker.rows(spec["sinks"]["out"]["topic"]) == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize("starts_over", [True, False])
def test_a_sink_on_another_cluster(ws, broker, mock, starts_over):
    topic = mock.topic(broker.topic())
    copy_twice(ws, {"type": "kafka", "brokers": mock.address, "topic": topic, "delivery": "at_least_once"})
    ws.pipeline(to_kafka(broker.address, topic=topic))
    log = ws.run(status=78).log
    if starts_over:
        topic = start_over(ws, log, broker=broker)["sinks"]["out"]["topic"]
    else:
        follow(ws, log, "If these brokers need only rows from now on")
    ws.write("in/3.json", [{"id": 3}])
    ws.run()
    assert [row["id"] for row in broker.rows(topic)] == ([1, 2, 3] if starts_over else [3])


def test_a_source_that_starts_at_the_end_of_another_cluster(ws, broker, mock):
    topic = mock.topic(broker.topic())
    mock.send(topic, [{"id": 1}])
    broker.send(topic, [{"id": 1}, {"id": 2}])
    ws.pipeline(mock.pipeline(topic))
    ws.run()
    ws.pipeline(broker.pipeline(topic, source={"starting_offsets": "latest"}))
    start_over(ws, ws.run(status=78).log)
    ws.run()
    assert ws.output() == [{"id": 1}, {"id": 2}]


def test_a_pipeline_below_one_that_started_over(ws):
    copy_twice(ws, {"type": "delta", "path": "table"})
    ws.pipeline(from_table(), "below.yaml")
    ws.run(path="below.yaml")
    seal(ws)
    ws.write("in/3.json", [{"id": 3}])
    start_over(ws, log := ws.run(status=78).log)
    assert "a pipeline that reads this output has to start over too" in log
    assert commands(gone := ws.run(path="below.yaml", status=1).log) and "is gone" in gone
    ws.run()
    start_over(ws, ws.run(path="below.yaml", status=1).log, "below.yaml")
    ws.run(path="below.yaml")
    assert unordered(ws.output()) == [{"id": 1}, {"id": 2}, {"id": 3}]


def test_a_batch_whose_commit_marker_in_a_table_has_expired(ws):
    """The other pipeline's commit makes the table's checkpoint that drops the mark."""
    copy_twice(ws, {"type": "delta", "path": "out"})
    ws.pipeline(delta_pipeline(source={"path": "more"}), "other.yaml")
    ws.write("more/1.json", [{"id": 3}])
    ws.run(path="other.yaml")
    ws.write("in/4.json", [{"id": 4}])
    ws.run(crash_at="delta_committed", status=KILLED)
    set_properties(ws / "out", setTransactionRetentionDuration="interval 0 seconds", checkpointInterval="1")
    ws.write("more/2.json", [{"id": 5}])
    ws.run(path="other.yaml")
    follow(ws, ws.run(status=1).log, "If it is there")
    set_properties(ws / "out", setTransactionRetentionDuration="interval 30 days")
    ws.write("in/6.json", [{"id": 6}])
    ws.run()
    assert sorted(row["id"] for row in table_rows(ws / "out")) == [1, 2, 3, 4, 5, 6]


def test_a_renamed_file_with_a_name_that_a_shell_would_split(ws):
    copy_twice(ws, {"type": "files", "path": "out"})
    name = "Ann's $(copy).yaml"
    ws.write(name, (ws / "pipeline.yaml").read_text() + "name: other\n")
    (ws / "pipeline.yaml").unlink()
    start_over(ws, ws.run(path=name, status=78).log, name)
    ws.run(path=name)
    assert ws.output() == [{"id": 1}, {"id": 2}]


def test_a_refused_reload_says_to_pause_and_resume(ws):
    fleet = Fleet(ws)
    fleet.define("a", [{"deduplicate": {"by": "text"}}])
    fleet.start()
    fleet.feed("a", 1, 2)
    fleet.expect("a", 1)
    fleet.define("a", [{"deduplicate": {"by": "id"}}])
    log = fleet.tell("reload", status=78).log
    pause, resume = commands(log[log.index("The pipeline is running, so begin with") :])
    ws.weir(*pause)
    start_over(ws, log, "pipelines/a.yaml")
    ws.weir(*resume)
    fleet.expect("a", 1, 2)


def test_a_failed_pipeline_is_resumed_as_the_log_says(ws):
    fleet = Fleet(ws)
    fleet.define("a", on_error="fail")
    fleet.define("b")
    daemon = fleet.start()
    ws.write("in-a/1.json", "not json\n")
    (resume,) = commands(daemon.wait_for_log("once that is put right.*\n")[0])
    ws.write("in-a/1.json", [{"id": 1}])
    ws.weir(*resume)
    fleet.expect("a", 1)


def test_export_recommends_a_run_on_the_same_checkpoint(ws):
    for number in (1, 2):
        append(ws, {"id": number})
    ws.pipeline(from_table(source={"max_files_per_trigger": 1}))
    ws.run(crash_at="batch_published:2", status=None)
    export = ("export", "spark", "pipeline.yaml", "--resume", "--state-dir", "state")
    (run,) = commands(ws.weir(*export, status=1).log)
    ws.weir(*run)
    ws.weir(*export)
    assert ws.output() == [{"id": 1}, {"id": 2}]


def test_reset_refuses_a_flag_whose_first_value_it_would_drop(ws):
    assert "only once" in ws.weir("reset", "pipeline.yaml", "--step", "a", "--step", "b", status=2).log


def test_a_preview_recommends_nothing_for_its_scratch_checkpoint(ws):
    erase_a_customer(ws, from_table())
    ws.pipeline(from_table(source={"starting_version": 1}))
    log = ws.weir("preview", "pipeline.yaml", status=1).log
    assert "version 1" in log and not commands(log)
