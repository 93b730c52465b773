"""The jars that PySpark lacks, fetched by Maven into build/ when they are first needed."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[3] / "build/spark-jars"

# PySpark has their other dependencies. Not every Maven mirror has 4.1.2 of the token provider and of Avro.
KAFKA = [
    "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.2",
    "org.apache.spark:spark-token-provider-kafka-0-10_2.13:4.1.1",
    "org.apache.kafka:kafka-clients:3.9.1",
    "org.apache.commons:commons-pool2:2.12.1",
]
DELTA = ["io.delta:delta-spark_4.1_2.13:4.4.0", "io.delta:delta-storage:4.4.0"]
AVRO = ["org.apache.spark:spark-avro_2.13:4.1.1"]


def fetch(artifacts: list[str]) -> list[Path]:
    """Each is `group:name:version`. A jar appears whole, so processes may fetch side by side."""
    jars = [FOLDER / "{1}-{2}.jar".format(*artifact.split(":")) for artifact in artifacts]
    FOLDER.mkdir(parents=True, exist_ok=True)
    for artifact, jar in zip(artifacts, jars):
        if jar.exists():
            continue
        with tempfile.TemporaryDirectory(dir=FOLDER) as draft:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"
            options = [f"-Dartifact={artifact}", f"-DoutputDirectory={draft}"]
            subprocess.check_call(["mvn", "-q", "-B", goal, *options], cwd=draft, stdout=sys.stderr)
            Path(draft, jar.name).replace(jar)
    return jars


def class_path(artifacts: list[str]) -> str:
    return ":".join(map(str, fetch(artifacts)))
