"""Spark's OPTIMIZE and weir's take up each other's cubes."""

from test_delta import create, sql


def test_spark_goes_on_from_a_cube_of_weirs(spark, ws):
    table = f"delta.`{ws / 't'}`"
    columns = "id INT, `a b` STRING, s STRUCT<`x.y`: INT>"
    create(spark, ws, columns, "CLUSTER BY (`a b`, s.`x.y`)", columnMapping_mode="name", enableRowTracking="true")
    insert = "INSERT INTO $t SELECT id, string(id % 77), struct(int(id * 7 % 101)) FROM range(500)"
    sql(spark, ws, insert, "OPTIMIZE $t", insert)
    query = f"SELECT _metadata.row_id, _metadata.row_commit_version, * FROM {table} ORDER BY 1"
    before = spark.sql(query).collect()
    assert ws.weir("delta", "optimize", "t").stdout.startswith("Clustered")
    assert spark.sql(query).collect() == before

    def optimize():
        found = spark.sql(f"OPTIMIZE {table}").first().metrics.clusteringStats
        return found.inputNumZCubes, found.inputZCubeFiles.numFiles, found.mergedFiles.numFiles

    assert optimize() == (1, 1, 0)
    sql(spark, ws, "INSERT INTO $t VALUES (1, 'a', struct(1))")
    assert optimize() == (1, 1, 2)
    history = spark.sql(f"DESCRIBE HISTORY {table}").where("operation = 'OPTIMIZE'").collect()
    assert len({frozenset(row.operationParameters.items()) for row in history}) == 1
