"""Tests against Apache Spark. `make test-spark` runs them all, and `make test` those marked `sample`."""

import logging
import os
import sys
from pathlib import Path

import pytest
import spark_jars

HERE = Path(__file__).parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if HERE in item.path.parents:
            item.add_marker("spark")
    # At the front, one test process takes them all, and so starts one JVM.
    items.sort(key=lambda item: not item.get_closest_marker("spark"))


@pytest.fixture(scope="session")
def spark_settings(tmp_path_factory):
    """Beyond on_spark.settings: the connectors, and what makes a short-lived JVM quick."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    return {
        "spark.driver.extraClassPath": spark_jars.class_path(spark_jars.KAFKA + spark_jars.DELTA + spark_jars.AVRO),
        "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.databricks.delta.snapshotPartitions": "1",
        # Hadoop's other way to write a checkpoint starts a process for each file that it renames.
        "spark.sql.streaming.checkpointFileManagerClass": "org.apache.spark.sql.execution.streaming.checkpointing."
        "FileSystemBasedCheckpointFileManager",
    }


@pytest.fixture(scope="session")
def spark_session(spark_settings):
    import on_spark

    session = on_spark.session(1, more=spark_settings)
    # PySpark logs a stack trace for each error, expected or not.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    yield session
    session.stop()


@pytest.fixture
def spark(spark_session):
    """The one session, on one core and in UTC, with Kafka, Delta and Avro. A test's queries end with it."""
    yield spark_session
    for query in spark_session.streams.active:
        query.stop()
    spark_session.streams.resetTerminated()
    spark_session.conf.set("spark.sql.session.timeZone", "UTC")
