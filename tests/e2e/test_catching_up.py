"""The watermark waits for input that is there and unread, and the oldest of it is read first."""

import json
import os
import random
from collections import Counter
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from harness import KILLED, PIPELINE, copy_pipeline

T = 1_700_000_040  # A whole minute.
DAY = 86400
COUNT = [
    {"aggregate": {"by": ["window(ts, '1 minute')"], "compute": ["count(*) AS n"]}},
    {"select": ["unix_timestamp(window.start) AS start", "n"]},
]
WATERMARK = {"column": "ts", "delay": "0 seconds"}
JSON = ("--log-format", "json")


def rows(times):
    return [{"ts": time} for time in times]


def minutes(times):
    return Counter(time // 60 * 60 for time in times)


def assert_counted(ws, times):
    assert ws.rejects() == []
    assert sorted((row["start"], row["n"]) for row in ws.output()) == sorted(minutes(times).items())


def most_keys(result):
    return max(step["numRowsTotal"] for batch in result.batches for step in batch["stateOperators"])


def from_kafka(mock, topic, limit, steps=COUNT, **watermark):
    source = {"schema": "ts TIMESTAMP, kind STRING", "max_offsets_per_trigger": limit}
    return mock.pipeline(topic, steps, source | {"watermark": WATERMARK | watermark})


def from_delta(steps=COUNT, **options):
    spec = copy_pipeline(steps=steps)
    spec["sources"]["events"] = {"type": "delta", "path": "t", "watermark": WATERMARK, **options}
    return spec


def commit(ws, files, **options):
    """One version with a file for each list of times, aged in that order."""
    times = [time for file in files for time in file]
    table = pa.table(
        {
            "file": [f"{number:04}" for number, file in enumerate(files) for _ in file],
            "ts": pa.array([time and datetime.fromtimestamp(time, UTC) for time in times], pa.timestamp("us", "UTC")),
            "ms": [time and time * 1000 for time in times],
        }
    )
    write_deltalake(ws / "t", table, mode="append", partition_by=["file"], **options)
    log = max((ws / "t/_delta_log").glob("*.json"))
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    for add in (action["add"] for action in actions if "add" in action):
        add["modificationTime"] = int(log.stem) * 10000 + int(add["partitionValues"]["file"])
    actions.sort(key=lambda action: action.get("add", {}).get("modificationTime", -1))
    log.write_text("".join(json.dumps(action) + "\n" for action in actions))
    return times


def without_statistics(ws):
    for log in (ws / "t/_delta_log").glob("*.json"):
        actions = [json.loads(line) for line in log.read_text().splitlines()]
        for action in actions:
            action.get("add", {}).pop("stats", None)
        log.write_text("".join(json.dumps(action) + "\n" for action in actions))


## Kafka


@pytest.mark.parametrize("trigger", ["default", "real_time"])
def test_a_partition_with_a_backlog_holds_the_watermark(ws, mock, trigger):
    topic = mock.topic(partitions=2)
    day, last_hour = range(T, T + DAY, 20), range(T + DAY - 3600, T + DAY, 2)
    mock.send(topic, rows(day), 0)
    mock.send(topic, [*rows(last_hour), {"ts": T + 2 * DAY}], 1)
    ws.pipeline(from_kafka(mock, topic, 500) | {"trigger": trigger})
    daemon = ws.start()
    daemon.wait_until(lambda: any(row["start"] == T + DAY - 60 for row in ws.output()))
    daemon.stop()
    assert_counted(ws, [*day, *last_hour])


def test_partitions_are_read_in_step_by_event_time(ws, mock):
    """By lag alone, the second would be two days ahead of the first for most of the run."""
    topic = mock.topic(partitions=3)
    spans = [range(T, T + 4 * DAY, 30), range(T + 2 * DAY, T + 4 * DAY, 15), range(T, T + 4 * DAY, 600)]
    for partition, times in enumerate(spans):
        mock.send(topic, rows(times), partition)
    ws.pipeline(from_kafka(mock, topic, 400))
    result = ws.run("--flush", *JSON)
    assert_counted(ws, [time for times in spans for time in times])
    assert most_keys(result) < 600  # Of 5,760 windows.
    assert max(batch["numInputRows"] for batch in result.batches) <= 403


def test_a_small_partition_does_not_keep_windows_open(ws, mock):
    topic = mock.topic(partitions=2)
    large, small = range(T, T + 20000 * 60, 60), range(T, T + 50)
    mock.send(topic, rows(large), 0)
    mock.send(topic, rows(small), 1)
    ws.pipeline(from_kafka(mock, topic, 1000))
    result = ws.run("--flush", *JSON)
    assert_counted(ws, [*large, *small])
    assert most_keys(result) <= 1002


def test_partitions_that_a_filter_empties_are_drained_first(ws, mock):
    topic = mock.topic(partitions=2)
    times = range(T, T + 2 * DAY, 30)
    mock.send(topic, [{"ts": time, "kind": "a"} for time in times], 0)
    mock.send(topic, [{"ts": T + 3 * DAY, "kind": "b"}] * 5000, 1)
    ws.pipeline(from_kafka(mock, topic, 300, [{"filter": "kind = 'a'"}, *COUNT]))
    result = ws.run("--flush", *JSON)
    assert_counted(ws, times)
    assert most_keys(result) < 500


def test_the_source_that_is_ahead_waits_for_the_other(ws, mock):
    dense, sparse = range(T, T + DAY // 2, 5), range(T, T + 4 * DAY, 60)
    mock.send(mock.topic("dense"), rows(dense))
    mock.send(mock.topic("sparse"), rows(sparse))
    spec = from_kafka(mock, "dense", 200, [{"union": ["sparse"]}, *COUNT])
    spec["sources"]["sparse"] = spec["sources"]["events"] | {"topics": "sparse"}
    ws.pipeline(spec)
    result = ws.run("--flush", *JSON)
    assert_counted(ws, [*dense, *sparse])
    ahead = [batch for batch in result.batches if batch["sources"][0]["numInputRows"]]
    assert sum(batch["sources"][1]["numInputRows"] for batch in ahead) < 1300  # 720 belong to that half day.


def test_a_topic_that_stays_behind_closes_windows(ws, mock):
    """One partition never gives a time, and is refilled before it can be drained."""
    topic = mock.topic(partitions=2)
    mock.send(topic, rows(range(T, T + 3000, 10)), 0)
    mock.send(topic, [{"kind": "no time"}] * 300, 1)
    steps = [{"filter": "ts IS NOT NULL"}, *COUNT]
    ws.pipeline(from_kafka(mock, topic, 100, steps) | {"trigger": "100ms"})
    daemon, producer = ws.start(*JSON), mock.producer()

    def refill():
        mock.send(topic, [{"kind": "no time"}] * 150, 1, producer)
        return ws.output()

    daemon.wait_until(refill)
    daemon.stop()
    assert ws.rejects() == []
    assert {row["n"] for row in ws.output()} == {6}


def test_a_partition_that_ended_on_repeats_holds_it_again_later(ws, mock):
    """The first run leaves the watermark held by partition 0, with partition 1 read out and partition 2 far ahead."""
    topic = mock.topic(partitions=3)
    slow, repeats, far = range(T, T + 600), [T + 3600] * 9, [T + 9 * DAY]
    for partition, times in enumerate([slow, repeats, far]):
        mock.send(topic, rows(times), partition)
    ws.pipeline(from_kafka(mock, topic, 30))
    ws.run(crash_at="batch_committed:14", status=KILLED)
    more = range(T + 3600, T + 7200, 10)
    mock.send(topic, rows(more), 1)
    ws.run("--flush")
    assert_counted(ws, [*slow, *repeats, *far, *more])


def test_per_partition_waits_for_a_partition_that_is_caught_up(ws, mock):
    topic = mock.topic(partitions=2)
    mock.send(topic, rows([T, T + 60]), 0)
    mock.send(topic, rows([T + 600]), 1)
    ws.pipeline(from_kafka(mock, topic, 100, per_partition=True))
    assert f"in partition 0 of topic {topic}, holds it at" in ws.run().log
    assert ws.output() == [{"start": T, "n": 1}]
    assert "the slowest partition counts" in ws.weir("explain", "--state-dir", "state", PIPELINE).stdout

    mock.send(topic, rows([T + 61, T + 900]), 0)  # The other's time is remembered across the restart.
    ws.run()
    assert_counted(ws, [T, T + 60, T + 61])


def test_per_partition_passes_an_idle_partition(ws, mock):
    topic = mock.topic(partitions=2)
    mock.send(topic, rows([T]), 0)
    ws.pipeline(from_kafka(mock, topic, 100, per_partition=True, idle_after="500ms", delay="1 hour"))
    daemon, producer = ws.start(), mock.producer()
    daemon.wait_until(lambda: mock.send(topic, rows([T + 7200]), 0, producer) or ws.output())
    daemon.stop()
    assert ws.output() == [{"start": T, "n": 1}]


def test_per_partition_needs_partitions(ws, mock):
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, {"watermark": WATERMARK | {"per_partition": True}}))
    assert "per_partition is for the partitions of a Kafka source" in ws.check(status=78).log
    steps = [{"deduplicate": {}}, {"watermark": WATERMARK | {"per_partition": True}}, *COUNT]
    ws.pipeline(mock.pipeline("events", steps, {"schema": "ts TIMESTAMP"}))
    assert "put the watermark before that step" in ws.check(status=78).log


## Delta


def hours(count):
    return [range(T + 3600 * hour, T + 3600 * (hour + 1), 60) for hour in range(count)]


@pytest.mark.parametrize("start", [{}, {"starting_version": 0}], ids=["snapshot", "commit"])
@pytest.mark.parametrize("time", ["ts", "timestamp_millis(ms)"])
def test_a_tables_files_are_read_by_event_time(ws, start, time):
    times = commit(ws, hours(24)[::-1])
    steps = [{"select": f"{time} AS ts"}, {"watermark": WATERMARK}, *COUNT]
    spec = from_delta(steps, max_files_per_trigger=2, **start)
    del spec["sources"]["events"]["watermark"]
    ws.pipeline(spec)
    result = ws.run("--flush", *JSON)
    assert_counted(ws, times)
    assert most_keys(result) <= 3 * 60 + 1


def test_later_commits_and_files_without_statistics_hold_it(ws):
    times = [time for hour in hours(6)[::-1] for time in commit(ws, [hour, [None]]) if time]
    steps = [{"filter": "ts IS NOT NULL"}, *COUNT]
    ws.pipeline(from_delta(steps, max_files_per_trigger=1, starting_version=0))
    ws.run("--flush")
    assert_counted(ws, times)

    without_statistics(ws)
    spec = from_delta(steps, max_files_per_trigger=1)
    spec["sinks"]["out"]["path"] = "again"
    ws.pipeline(spec, "again.yaml")
    assert "whose event times are not known" in ws.run("--flush", path="again.yaml").log
    assert sum(row["n"] for row in ws.output("again")) == len(times)


def test_a_table_that_is_half_read_by_time_is_finished_under_any_edit(ws):
    files = hours(20)
    random.Random(1).shuffle(files)
    times = commit(ws, files)
    spec = from_delta([{"deduplicate": {"by": ["ts"]}}], max_files_per_trigger=3)
    spec["sinks"]["all"] = spec["sinks"]["out"] | {"from": "events", "path": "all"}
    ws.pipeline(spec)
    ws.run(crash_at="batch_committed:2", status=KILLED)
    assert "with 14 files left" in ws.weir("inspect", "--state-dir", "state", PIPELINE).stdout

    del spec["streams"], spec["sinks"]["out"], spec["sources"]["events"]["watermark"]
    ws.pipeline(spec)
    ws.weir("reset", "--state-dir", "state", PIPELINE, "--step", "result.deduplicate.1", "--yes", status=None)
    ws.weir("reset", "--state-dir", "state", PIPELINE, "--sink", "out", "--yes", status=None)
    without_statistics(ws)
    ws.run(crash_at="batch_committed:2", status=KILLED)
    ws.run()
    assert sorted(row["ms"] // 1000 for row in ws.output("all")) == sorted(times)


def test_a_compacted_table_is_rebuilt_whole(ws):
    times = [time for hour in hours(6) for time in commit(ws, [hour[0::3], hour[1::3], hour[2::3]])]
    DeltaTable(ws / "t").optimize.compact()
    ws.pipeline(from_delta(max_files_per_trigger=1))
    ws.run("--flush")
    assert_counted(ws, times)


## Folders


def newest_first(ws, count):
    times = [T + 60 * minute for minute in range(count)]
    for time in reversed(times):
        ws.write(f"in/{time}.json", rows([time]))
    return times


@pytest.mark.parametrize(
    ("limit", "count"), [({}, 2100), ({"max_bytes_per_trigger": 40}, 12)], ids=["default limit", "bytes"]
)
def test_a_folders_backlog_holds_the_watermark(ws, limit, count):
    times = newest_first(ws, count)
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, {"watermark": WATERMARK, **limit}))
    ws.run(crash_at="batch_committed:1", status=KILLED)
    ws.run()
    assert_counted(ws, times[:-1])


def test_with_max_files_per_trigger_the_results_are_sparks(ws):
    times = newest_first(ws, 6)
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, {"watermark": WATERMARK, "max_files_per_trigger": 1}))
    ws.run("--flush")
    assert sorted(row["start"] for row in ws.output()) == times[-2:]
    assert len(ws.rejects()) == 4


def test_followed_logs_hold_it_too(ws):
    times = range(T, T + 6000, 10)
    ws.write("in/a.log", rows(times[300:]))
    ws.write("in/b.log", rows(times[:300]))
    source = {"watermark": WATERMARK, "on_change": "follow", "max_bytes_per_trigger": 1000}
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, source))
    ws.run("--flush")
    assert_counted(ws, times)


def test_a_folder_that_stays_behind_closes_windows(ws):
    source = {"watermark": WATERMARK, "max_bytes_per_trigger": 1}
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, source, trigger="50ms"))
    written = newest_first(ws, 8)
    daemon = ws.start(*JSON)

    def stay_ahead():
        while len(written) < daemon.log.count("batchId") + 8:
            written.append(max(written) + 60)
            ws.write(f"in/{written[-1]}.json", rows(written[-1:]))
        return len(ws.output()) >= 16

    daemon.wait_until(stay_ahead)
    daemon.stop()
    assert_counted(ws, sorted(written)[: len(ws.output())])


def test_a_file_that_cannot_be_read_holds_it(ws):
    times = newest_first(ws, 3)
    (ws / f"in/{T}.json").chmod(0)
    under = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, {"watermark": WATERMARK}))
    assert "holds the watermark until it is read or removed" in ws.run(under=under).log
    (ws / f"in/{T}.json").chmod(0o644)
    ws.run("--flush")
    assert_counted(ws, times)


def test_a_replay_does_not_pass_a_backlog(ws):
    times = newest_first(ws, 6)
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, {"watermark": WATERMARK, "max_bytes_per_trigger": 1}))
    ws.run(crash_at="batch_committed:1", status=KILLED)
    ws.write("more.json", rows([T + 30]))
    ws.weir("replay", "--state-dir", "state", PIPELINE, "--source", "events", "more.json")
    ws.run("--flush")
    assert_counted(ws, [*times, T + 30])


## Any rates, spans, limits and restarts


def ordered_times(rng):
    """A stretch of a week, in bursts of different density, with repeats."""
    time, times = T + rng.randrange(7 * DAY), []
    for _ in range(rng.randint(1, 3)):
        gap = rng.choice([1, 2, 30, 900])
        for _ in range(rng.choice([1, 20, 300])):
            times.append(time := time + rng.randrange(gap))
    return times


@pytest.mark.parametrize("seed", range(16 if os.environ.get("WEIR_THOROUGH") else 6))
def test_ordered_input_is_never_late(ws, mock, seed):
    rng = random.Random(seed)
    partitions = [ordered_times(rng) for _ in range(rng.randint(2, 6))]
    topic = mock.topic(partitions=len(partitions))
    for partition, times in enumerate(partitions):
        mock.send(topic, rows(times), partition)
    commits = [[ordered_times(rng) for _ in range(rng.randint(1, 8))] for _ in range(rng.randint(1, 4))]
    everything = [time for times in partitions for time in times]
    everything += [time for files in commits for time in commit(ws, files)]
    if rng.random() < 0.25:
        without_statistics(ws)

    watermark = WATERMARK | {"delay": rng.choice(["0 seconds", "10 minutes"])}
    table = {"type": "delta", "path": "t", **rng.choice([{}, {"starting_version": 0}])}
    shared = rng.random() < 0.5
    steps = [{"select": "ts"}, {"union": ["times"]}, *[{"watermark": watermark}] * shared, *COUNT]
    spec = mock.pipeline(topic, steps, {"schema": "ts TIMESTAMP", "watermark": None if shared else watermark})
    spec["sources"]["table"] = table | ({} if shared else {"watermark": watermark})
    spec["streams"]["times"] = {"from": "table", "steps": [{"select": "ts"}]}
    for crashes in range(rng.randint(1, 3), -1, -1):
        spec["sources"]["events"]["max_offsets_per_trigger"] = rng.choice([40, 150, 600])
        spec["sources"]["table"]["max_files_per_trigger"] = rng.choice([1, 2, 5])
        ws.pipeline(spec)
        point = f"{rng.choice(['batch_staged', 'batch_committed'])}:{rng.randint(1, 6)}"
        assert ws.run(crash_at=point if crashes else None, status=None).status in (0, KILLED if crashes else 0)
    ws.run("--flush")

    query = "SELECT ts // 60 * 60, count(*) FROM (SELECT unnest(?) AS ts) GROUP BY ALL ORDER BY ALL"
    assert ws.rejects() == []
    assert sorted((row["start"], row["n"]) for row in ws.output()) == duckdb.execute(query, [everything]).fetchall()
