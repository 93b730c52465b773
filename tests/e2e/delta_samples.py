"""Delta tables for the source to read: written by delta-rs, or a commit at a time where delta-rs cannot."""

import json
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

FEED = {"delta.enableChangeDataFeed": "true"}
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def reading(steps=(), **source):
    """The table `t` to JSON files in `out/`, with each row's batch."""
    return {
        "sources": {"t": {"type": "delta", "path": "t", **source}},
        **({"streams": {"result": {"from": "t", "steps": list(steps)}}} if steps else {}),
        "sinks": {
            "out": {"type": "files", "from": "result" if steps else "t", "path": "out", "format": "json"}
            | {"batch_id_column": "batch"}
        },
    }


def rows_of(ws, *names):
    return [tuple(row.get(name) for name in names) for row in ws.output()]


def ids(ws):
    return [row["id"] for row in ws.output()]


def batches(ws, name="id"):
    grouped = {}
    for batch, value in rows_of(ws, "batch", name):
        grouped.setdefault(batch, []).append(value)
    return list(grouped.values())


def append(ws, *numbers, table="t", mode="append", **options):
    write_deltalake(ws / table, pa.table({"id": pa.array(numbers, pa.int64())}), mode=mode, **options)


def commit_path(ws, version):
    return ws / f"t/_delta_log/{version:020}.json"


def field(name, kind, physical=None, number=None):
    mapping = {"delta.columnMapping.physicalName": physical, "delta.columnMapping.id": number}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping if physical else {}}


def struct_of(*fields):
    return {"type": "struct", "fields": list(fields)}


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def metadata(*fields, partition_by=(), configuration=None):
    return {
        "metaData": {
            "id": "sample",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(struct_of(*fields)),
            "partitionColumns": partition_by,
            "configuration": configuration or {},
        }
    }


def commit(ws, *actions):
    version = len(list((ws / "t/_delta_log").glob("*.json")))
    return ws.write(commit_path(ws, version), actions)


def data_file(ws, columns, **more):
    """Writes a Parquet file, and returns what an `add` or a `remove` says of it."""
    (ws / "t").mkdir(exist_ok=True)
    path = ws / f"t/{len(list((ws / 't').glob('*.parquet'))):03}.parquet"
    pq.write_table(columns if isinstance(columns, pa.Table) else pa.table(columns), path)
    return {"path": path.name, "size": path.stat().st_size, "partitionValues": {}, "modificationTime": 0} | {
        "dataChange": True,
        **more,
    }


def z85(raw):
    words = struct.unpack(f">{(len(raw) + 3) // 4}I", raw + bytes(-len(raw) % 4))
    return "".join(Z85[word // 85**place % 85] for word in words for place in range(4, -1, -1))


def roaring(rows):
    """A deletion vector's bitmap, with a run for each container that is one."""
    containers = {}
    for row in sorted(rows):
        containers.setdefault(row >> 16, []).append(row & 0xFFFF)
    flags, headers, bodies = 0, b"", []
    for index, (key, low) in enumerate(containers.items()):
        headers += struct.pack("<HH", key, len(low) - 1)
        if len(low) > 3 and low[-1] - low[0] == len(low) - 1:
            flags |= 1 << index
            bodies.append(struct.pack("<HHH", 1, low[0], len(low) - 1))
        elif len(low) > 4096:
            bodies.append(sum(1 << value for value in low).to_bytes(8192, "little"))
        else:
            bodies.append(struct.pack(f"<{len(low)}H", *low))
    count = len(containers)
    cookie = struct.pack("<II", 12346, count)
    if flags:
        cookie = struct.pack("<HH", 12347, count - 1) + flags.to_bytes((count + 7) // 8, "little")
    head = cookie + headers
    if not flags or count >= 4:
        start = len(head) + 4 * count
        head += b"".join(struct.pack("<I", start + sum(map(len, bodies[:index]))) for index in range(count))
    return struct.pack("<IQI", 1681511377, 1, 0) + head + b"".join(bodies)


def vector(ws, rows, storage="u"):
    bitmap = roaring(rows)
    described = {"storageType": storage, "sizeInBytes": len(bitmap), "cardinality": len(rows)}
    if storage == "i":
        return described | {"pathOrInlineDv": z85(bitmap)}
    name = uuid.uuid4()
    framed = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    path = ws.write(f"t/ab/deletion_vector_{name}.bin", framed)
    return described | {"offset": 1, "pathOrInlineDv": path.as_uri() if storage == "p" else "ab" + z85(name.bytes)}
