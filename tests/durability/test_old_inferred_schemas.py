"""formats/inferred/1.tar.xz is what version 1 left after `first_run`: the schemas that it took from Avro and Parquet.

Never change it.
"""

import tarfile
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import yaml
from avro_samples import container, logical, record
from harness import PIPELINE
from parquet_samples import as_bytes

ARCHIVE = Path(__file__).parent / "formats/inferred/1.tar.xz"
HERE = "/proc/self/cwd"  # A checkpoint knows its folders by their absolute paths.
FORMATS = ("avro", "parquet")
FIRST = record(id="int", name="string", cost="int", late="null", pick=["int", "string"])
# In version 1 a decimal did not widen an integer, so `cost` stayed an INT.
SECOND = record(
    id="long",
    title=("string", {"aliases": ["name"]}),
    cost=logical("bytes", "decimal", precision=4, scale=2),
    unit=("string", {"default": "kg"}),
)
ROW = {"id": 1, "name": "a", "cost": 2, "late": None, "pick": "p"}


def spec():
    totals = "SELECT id, count(*) AS n FROM {} GROUP BY id"
    return {
        "sources": {name: {"type": "files", "path": f"{HERE}/{name}", "format": name} for name in FORMATS},
        "streams": {f"{name}_totals": {"sql": totals.format(name)} for name in FORMATS},
        "sinks": {
            f"{name}_out": {"type": "files", "from": name, "path": f"{HERE}/out/{name}", "format": "json"}
            for name in FORMATS
        }
        | {f"{name}_memory": {"type": "memory", "from": f"{name}_totals", "mode": "complete"} for name in FORMATS},
    }


def parquet(**columns):
    return as_bytes(pa.table(columns))


def first_run(ws):
    ws.write(PIPELINE, yaml.safe_dump(spec()))
    ws.write("avro/1", container(FIRST, [ROW]))
    ws.write("avro/2", container(SECOND, []))
    ws.write("parquet/1", parquet(id=pa.array([1], pa.int32()), cost=pa.array([2], pa.int32()), late=[None]))
    ws.run()


def test_the_schemas_of_version_1_go_on_and_grow(ws):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(ws.path, filter="tar")
    ws.write("avro/3", container(FIRST, [ROW]))
    ws.write("parquet/3", parquet(id=pa.array([1], pa.int32())))
    log = ws.run().log
    assert "inferred the schema" not in log and "widens" not in log and "new column" not in log

    ws.write("avro/4", container(SECOND, [{"id": 2**40, "title": "b", "cost": Decimal("0.25"), "unit": "g"}]))
    ws.write("avro/5", container(record(id="int", late="int"), [{"id": 1, "late": 9}]))
    ws.write("parquet/4", parquet(id=pa.array([1], pa.int32()), cost=[0.25], late=[9]))
    ws.run()
    old = ROW | {"pick": {"member0": None, "member1": "p"}, "unit": "kg"}
    nulls = dict.fromkeys(old)
    assert ws.output("out/avro") == [
        old,
        old,
        nulls | {"id": 2**40, "name": "b", "cost": 0.25, "unit": "g"},
        nulls | {"id": 1, "late": 9, "unit": "kg"},
    ]
    assert [list(row.values()) for row in ws.output("out/parquet")] == [[1, 2, None], [1, None, None], [1, 0.25, 9]]
    for name in FORMATS:
        assert {"id": 1, "n": 3} in ws.weir("inspect", "--state-dir=state", PIPELINE, f"--sink={name}_memory").rows
    assert ws.rejects() == []
