"""The commands that errors recommend, followed to the letter, give the right totals."""

import re
import shlex
import shutil

import pyarrow as pa
import pytest
import yaml
from control import Fleet
from delta_tables import table_rows
from deltalake import DeltaTable, write_deltalake
from harness import copy_pipeline, unordered

SUMS = [{"aggregate": {"by": "id", "compute": "sum(amount) AS total"}}]
SCHEMA = "id BIGINT, amount BIGINT"


def commands(log):
    return [shlex.split(command) for command in re.findall(r"`weir ([^`]*)`", log)]


def start_over(ws, log, file="pipeline.yaml", database=None):
    """Does each thing that the message lists, and fails on one that it does not know."""
    steps, command = re.search(r"from what the sources hold now, (.*?)(?:and then )?run `weir ([^`]*)`", log).groups()
    spec = yaml.safe_load((ws / file).read_text())
    for step in steps.split(", ")[:-1]:
        if found := re.fullmatch(r"move away the output of sink '(.*)'", step):
            shutil.rmtree((ws / file).parent / spec["sinks"][found[1]]["path"], ignore_errors=True)
        elif found := re.fullmatch(r"empty the table of sink '(.*)'", step):
            database.run(f"DELETE FROM {spec['sinks'][found[1]]['table']}")
        elif found := re.fullmatch(r"remove (\w+) from source '(.*)'", step):
            del spec["sources"][found[2]][found[1]]
            ws.pipeline(spec, file)
        elif found := re.fullmatch(r"put back the files that source '(.*)' has read and removed", step):
            source = spec["sources"][found[1]]
            for path in (ws / source["after_read"]["archive"]).iterdir():
                path.rename(ws / source["path"] / path.name)
        else:
            assert step == "move the checkpoint away"
            (ws / "state/pipeline.db").rename(ws / "damaged.db")
    ws.weir(*shlex.split(command), "--yes")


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


def lose_output(ws):
    shutil.rmtree(ws / "out")


@pytest.mark.parametrize("kind", ["files", "delta"])
@pytest.mark.parametrize("mishap", [restore, seal, damage, lose_output])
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
