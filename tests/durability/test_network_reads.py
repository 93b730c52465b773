"""One failed read on a network filesystem costs no row."""

import io
from errno import EIO

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import copy_pipeline
from rig import Shimmed

ROWS = [{"id": number, "padding": f"{number:0200}"} for number in range(12000)]


def contents(file_format):
    out = io.BytesIO()
    if file_format == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), out, row_group_size=2000, compression="none")
    elif file_format == "avro":
        fields = [{"name": "id", "type": "long"}, {"name": "padding", "type": "string"}]
        fastavro.writer(out, {"type": "record", "name": "row", "fields": fields}, ROWS)
    return out.getvalue() or ROWS


@pytest.mark.parametrize("file_format", ["json", "parquet", "avro"])
def test_a_file_is_read_again_after_a_read_fails_in_its_middle(ws, file_format):
    disk = Shimmed(ws)
    source = {"format": file_format, "path": "disk", "settle": "1ms"}
    spec = copy_pipeline("id BIGINT, padding STRING", [{"aggregate": {"compute": "count(padding) AS n"}}], source)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)
    ws.write("disk/export", contents(file_format))
    ws.weir("run", "--available-now", "--state-dir", "trial", "pipeline.yaml", env=disk.env(nfs=1))
    last_read = disk.trace.read_bytes().count(b"exportread")
    assert last_read > 1

    result = ws.run(env=disk.env(nfs=1, fault=f"read:{last_read}:{EIO}"))
    assert (result.rows, ws.rejects()) == ([{"n": len(ROWS)}], [])
    assert "Input/output error" in result.log
