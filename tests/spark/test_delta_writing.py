"""Spark as the judge of each table feature that weir writes with.

Spark creates two tables alike. weir appends to, merges into, deletes from and compacts one of them, killed at each
crash point on the way, and Spark does the same to the other. Spark must then find no difference, also after its own
UPDATE, OPTIMIZE, RESTORE and CLONE.
"""

import json
import random
from dataclasses import dataclass, field

import pytest
from delta_tables import actions, checkpoints, delta_pipeline, latest, operations, write_batch
from harness import KILLED

CRASH_POINTS = ["delta_staged", "batch_committed", "delta_prepared", "delta_committed"]
COLUMNS = {"id": "BIGINT", "n": "INT", "s": "STRING", "part": "STRING", "spot": "STRUCT<x: INT, y: STRING>"}


@dataclass
class Feature:
    properties: dict = field(default_factory=dict)
    columns: dict = field(default_factory=dict)  # Beside COLUMNS, or in place of one.
    layout: str = "PARTITIONED BY (part)"
    altered: list = field(default_factory=list)  # Statements, once the table has rows.
    admits: str = "true"  # The rows that the table takes.
    stream: dict = field(default_factory=dict)  # Columns whose type in the stream is not that of COLUMNS.
    invariant: str = ""

    def __or__(self, other):
        return Feature(
            self.properties | other.properties,
            self.columns | other.columns,
            min(self.layout, other.layout),  # Clustered, if one of them is.
            self.altered + other.altered,
            f"{self.admits} AND {other.admits}",
            self.stream | other.stream,
            self.invariant or other.invariant,
        )


def mapping(mode):
    old = ["ALTER TABLE $t RENAME COLUMN spot.y TO z", "ALTER TABLE $t RENAME COLUMN spot.z TO y"]
    old += ["ALTER TABLE $t DROP COLUMN `a b`", "ALTER TABLE $t ADD COLUMN `a b` STRING"]
    return Feature({"columnMapping.mode": mode}, {"`a b`": "INT"}, altered=old)


FEATURES = {
    "column mapping by name": mapping("name"),
    "column mapping by id": mapping("id"),
    "in-commit timestamps": Feature({"enableInCommitTimestamps": "true"}),
    "row tracking": Feature({"enableRowTracking": "true"}),
    "V2 checkpoints": Feature({"checkpointPolicy": "v2"}),
    "checkpoint protection": Feature(
        {"feature.vacuumProtocolCheck": "supported"}, altered=["ALTER TABLE $t DROP FEATURE vacuumProtocolCheck"]
    ),
    "type widening": Feature(
        {"enableTypeWidening": "true"},
        {"spot": "STRUCT<x: SMALLINT, y: STRING>"},
        altered=["ALTER TABLE $t ALTER COLUMN spot.x TYPE INT"],
        stream={"spot": "STRUCT<x: BIGINT, y: STRING>"},
    ),
    "constraints": Feature(
        columns={"part": "STRING NOT NULL"},
        altered=["ALTER TABLE $t ADD CONSTRAINT sane CHECK (n % 11 <> 3)"],
        admits="n % 11 <> 3 AND part IS NOT NULL",
    ),
    "invariants": Feature(invariant="n % 13 <> 5", admits="n % 13 <> 5"),
    "CHAR and VARCHAR": Feature(columns={"s": "CHAR(4)", "part": "VARCHAR(2)"}, admits="length(s) <= 4"),
    "generated columns": Feature(
        columns={"tens": "BIGINT GENERATED ALWAYS AS (n DIV 10)"}, layout="PARTITIONED BY (tens)"
    ),
    "defaults": Feature({"feature.allowColumnDefaults": "supported"}, {"note": "STRING DEFAULT concat('no', 'ne')"}),
    "identity columns": Feature(
        columns={"serial": "BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 7 INCREMENT BY 3)"}
    ),
    "clustering and domain metadata": Feature(layout="CLUSTER BY (n, s)"),
    "deletion vectors": Feature({"enableDeletionVectors": "true"}),
}
TOGETHER = Feature()
for name in list(FEATURES)[1:]:
    TOGETHER |= FEATURES[name]
# Spark's own MERGE fails on a table with both a CHAR and row tracking.
TOGETHER.columns |= {"part": "VARCHAR(2) NOT NULL", "s": "VARCHAR(4)"}
TOGETHER.altered.sort(key=lambda statement: "FEATURE" in statement)


def some_rows(rng, keys):
    return [
        {"id": key, "n": rng.randrange(30), "s": "é" * rng.randint(1, 5), "part": rng.choice(["a", "b", "a ", None])}
        | {"spot": {"x": rng.randrange(100), "y": f"y{key}"}}
        for key in keys
    ]


class Twins:
    def __init__(self, spark, ws, feature):
        self.spark, self.ws, self.feature = spark, ws, feature
        self.ours, self.theirs = ws / "out", ws / "theirs"
        self.schema = ", ".join(f"{name} {kind}" for name, kind in (COLUMNS | feature.stream).items())
        self.refused = 0

    def sql(self, statement, *tables):
        return [
            self.spark.sql(statement.replace("$t", f"delta.`{path}`")).collect()
            for path in tables or (self.ours, self.theirs)
        ]

    def create(self, rows):
        feature = self.feature
        properties = feature.properties | {"enableChangeDataFeed": "true", "checkpointInterval": "2"}
        settings = ", ".join(f"'delta.{name}' = '{value}'" for name, value in properties.items())
        columns = ", ".join(f"{name} {kind}" for name, kind in (COLUMNS | feature.columns).items())
        self.sql(f"CREATE TABLE $t ({columns}) USING delta {feature.layout} TBLPROPERTIES ({settings})")
        if feature.invariant:
            self.add_invariant()
        self.view(rows)
        self.sql(f"INSERT INTO $t ({', '.join(COLUMNS)}) SELECT /*+ COALESCE(1) */ * FROM changes")
        for statement in feature.altered:
            self.sql(statement)

    def add_invariant(self):
        """Spark keeps to an invariant, but has no SQL that makes one."""
        for path in (self.ours, self.theirs):
            first = path / f"_delta_log/{0:020}.json"
            lines = [json.loads(line) for line in first.read_text().splitlines()]
            table = next(line["metaData"] for line in lines if "metaData" in line)
            schema = json.loads(table["schemaString"])
            rule = {"expression": {"expression": self.feature.invariant}}
            schema["fields"][1]["metadata"]["delta.invariants"] = json.dumps(rule)
            table["schemaString"] = json.dumps(schema)
            for stale in first.parent.glob("*.crc"):
                stale.unlink()
            first.write_text("".join(json.dumps(line) + "\n" for line in lines))
        self.forget()

    def forget(self):
        """So that Spark reads the newest checkpoint, and not just the commits since its own."""
        self.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()

    def view(self, rows, more=""):
        """Makes those that the table admits the view `changes`, and returns how many it does not."""
        frame = self.spark.read.schema(self.schema + more).json(str(self.ws.write("rows.json", rows)))
        admitted = frame.where(f"({self.feature.admits})" + (" OR gone" if more else ""))
        admitted.createOrReplaceTempView("changes")
        return len(rows) - admitted.count()

    def run_weir(self, rows, schema, **sink):
        self.ws.pipeline(delta_pipeline(schema, merge_schema=True, **sink))
        write_batch(self.ws, rows)
        for point in CRASH_POINTS:
            self.ws.run(crash_at=point, status=KILLED)
        self.ws.run()

    def append(self, rows):
        self.run_weir(rows, self.schema)
        self.refused += self.view(rows)
        self.spark.table("changes").write.format("delta").option("mergeSchema", True).mode("append").save(
            str(self.theirs)
        )

    def merge(self, rows):
        self.run_weir(
            rows, self.schema + ", gone BOOLEAN", merge={"key": "id", "delete_when": "gone", "except": "gone"}
        )
        self.refused += self.view(rows, ", gone BOOLEAN")
        self.sql(
            "MERGE INTO $t AS t USING changes AS c ON t.id = c.id WHEN MATCHED AND c.gone THEN DELETE "
            f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{name} = c.{name}' for name in COLUMNS)} "
            f"WHEN NOT MATCHED AND NOT c.gone THEN INSERT ({', '.join(COLUMNS)}) VALUES ({', '.join(f'c.{name}' for name in COLUMNS)})",
            self.theirs,
        )

    def delete(self, condition):
        self.ws.weir("delta", "delete", "out", "--where", condition)
        self.sql(f"DELETE FROM $t WHERE {condition}", self.theirs)

    def compact(self):
        self.ws.weir("delta", "optimize", "out", crash_at="delta_compacted", status=KILLED)
        self.ws.weir("delta", "optimize", "out")
        self.sql("OPTIMIZE $t", self.theirs)

    def contents(self, *tables):
        """Each table's rows by id, which must be the same but for the numbers that a writer may choose."""
        tracks = "enableRowTracking" in self.feature.properties
        found = self.sql(
            f"SELECT *{', _metadata.row_id, _metadata.row_commit_version' * tracks} FROM $t ORDER BY id", *tables
        )
        chosen = [{row.id: (row.asDict().get("serial"), row.asDict().get("row_id")) for row in rows} for rows in found]
        assert comparable(found[0], self.ours) == comparable(found[1], self.theirs) and found[0]
        for numbers in zip(*chosen[0].values()):
            assert set(numbers) == {None} or (None not in numbers and len(set(numbers)) == len(numbers))
        return chosen

    def check_feed(self, since):
        order = "_commit_version, id, _change_type"
        frames = [
            self.spark.read.format("delta").options(readChangeFeed=True, startingVersion=since).load(str(path))
            for path in (self.ours, self.theirs)
        ]
        ours, theirs = (frame.orderBy(*order.split(", ")).collect() for frame in frames)
        assert comparable(ours, self.ours) == comparable(theirs, self.theirs)
        times = [row._commit_timestamp for row in ours]
        assert times == sorted(times) and len({row._change_type for row in ours}) == 4


def comparable(rows, table):
    """Without the numbers that a writer may choose. Versions skip compactions, which find more or less to do."""
    done = operations(table)

    def plain(name, value):
        return value - done[:value].count("OPTIMIZE") if name.endswith("_commit_version") else value

    left_out = ("serial", "row_id", "_commit_timestamp")
    return [
        {name: plain(name, value) for name, value in row.asDict(True).items() if name not in left_out} for row in rows
    ]


def kept(before, after):
    """For each table, the rows whose identity and row id are what they were."""
    return [{key for key in old if new.get(key) == old[key]} for old, new in zip(before, after)]


@pytest.fixture(autouse=True)
def interpreted(spark):
    """Compiling a plan takes longer than running it on so few rows."""
    settings = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
    for name, value in settings.items():
        spark.conf.set(name, value)
    yield
    for name in settings:
        spark.conf.unset(name)


@pytest.mark.parametrize("feature", [*FEATURES.values(), TOGETHER], ids=[*FEATURES, "all together"])
def test_spark_finds_the_table_that_it_would_have_written(spark, ws, feature):
    rng = random.Random(1)
    twins = Twins(spark, ws, feature)
    twins.create(some_rows(rng, range(30)))
    created = latest(twins.ours, "protocol")
    twins.append(some_rows(rng, range(30, 60)))
    appended = twins.sql("DESCRIBE HISTORY $t LIMIT 1", twins.ours)[0][0].version
    first = twins.contents()
    for keys in (range(0, 80, 3), range(1, 90, 4)):
        twins.merge([row | {"gone": rng.random() < 0.2} for row in some_rows(rng, keys)])
    twins.delete("n % 7 = 1 OR s = 'é'")
    twins.compact()
    twins.forget()
    written = twins.contents()
    assert kept(first, written)[0] == kept(first, written)[1] != set()
    assert len(ws.rejects()) == twins.refused and (twins.refused > 0) == (feature.admits != "true")
    assert latest(twins.ours, "protocol") == created and checkpoints(twins.ours)[-1] > appended
    marked = any("deletionVector" in add for add in actions(twins.ours, "add", appended + 1))
    assert marked == ("enableDeletionVectors" in feature.properties)

    twins.sql("UPDATE $t SET s = 'u', n = 20 WHERE id % 5 = 0")
    twins.view(some_rows(rng, range(100, 110)))
    twins.sql(f"INSERT INTO $t ({', '.join(COLUMNS)}) SELECT * FROM changes")
    twins.check_feed(appended)
    twins.sql("OPTIMIZE $t")
    assert kept(written, twins.contents()) == [set(rows) for rows in written]
    twins.sql(f"RESTORE $t TO VERSION AS OF {appended + 2}")
    twins.contents()
    clones = ws / "our clone", ws / "their clone"
    for clone, table in zip(clones, (twins.ours, twins.theirs)):
        spark.sql(f"CREATE TABLE delta.`{clone}` SHALLOW CLONE delta.`{table}`")
    twins.contents(*clones)
