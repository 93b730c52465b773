"""Values whose form in a Delta table's log and files other programs depend on."""

import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_samples import reading, rows_of
from delta_tables import actions, data_files, delta_pipeline, duck


def write_table(ws, schema, columns, **sink):
    ws.pipeline(delta_pipeline(schema, source={"format": "parquet"}, **sink))
    pq.write_table(pa.table(columns), ws / "in/0.parquet")
    ws.run()
    return ws / "out"


@pytest.mark.parametrize("kind", ["FLOAT", "DOUBLE"])
def test_a_zero_bound_in_the_log_is_a_zero_that_the_file_holds(ws, kind):
    columns = {"up": [0.0, 1.0], "down": [-1.0, -0.0], "both": [0.0, -0.0], "other_way": [-0.0, 0.0]}
    typed = {name: pa.array(values, kind.lower()) for name, values in columns.items()}
    out = write_table(ws, ", ".join(f"`{name}` {kind}" for name in columns), typed)
    stats = json.loads(actions(out, "add")[0]["stats"], parse_float=str)
    assert stats["minValues"] == {"up": "0.0", "down": "-1.0", "both": "-0.0", "other_way": "-0.0"}
    assert stats["maxValues"] == {"up": "1.0", "down": "-0.0", "both": "0.0", "other_way": "0.0"}


def test_a_local_timestamp_has_both_annotations(ws):
    noon = datetime(2026, 3, 1, 12)
    (file,) = data_files(write_table(ws, "t TIMESTAMP_NTZ", {"t": [noon]}))
    annotation = duck().sql(f"SELECT converted_type FROM parquet_schema('{file}') WHERE name = 't'")
    assert annotation.fetchall() == [("TIMESTAMP_MICROS",)]
    assert pq.read_table(file).to_pylist() == duck().sql(f"FROM '{file}'").to_arrow_table().to_pylist() == [{"t": noon}]


def test_a_binary_partition_value_is_its_utf8_text(ws):
    """The texts are those that Spark writes for these bytes. It damages bytes that are not UTF-8."""
    texts = ["ab", "é", "\x01", "\\u0041"]
    columns = {"id": range(5), "b": [*(text.encode() for text in texts), b"\xff\x01"]}
    out = write_table(ws, "id BIGINT, b BINARY", columns, partition_by="b")
    assert [add["partitionValues"]["b"] for add in actions(out, "add")] == texts
    assert ["not UTF-8" in str(reject) for reject in ws.rejects()] == [True]

    out.rename(ws / "t")
    ws.pipeline(reading([{"select": ["id", "hex(b) AS b"]}]) | {"name": "reader"})
    ws.run()
    assert sorted(rows_of(ws, "id", "b")) == [(i, text.encode().hex().upper()) for i, text in enumerate(texts)]
