import pytest

pytest.register_assert_rewrite("harness", "kafka_clusters", "s3_buckets", "web_server")

from databases import database, postgres, postgres_folder, sqlite  # noqa: E402, F401
from harness import WEIR, Workspace  # noqa: E402
from kafka_clusters import broker, broker_address, mock  # noqa: E402, F401
from s3_buckets import S3_SERVERS, bucket, minio, moto  # noqa: E402, F401
from web_server import web  # noqa: E402, F401


def pytest_generate_tests(metafunc):
    """A test with a `bucket` runs on moto and on MinIO. One that also uses the `minio` fixture runs on MinIO alone."""
    if "bucket" in metafunc.fixturenames and "minio" not in metafunc.fixturenames:
        metafunc.parametrize("bucket", S3_SERVERS, indirect=True)


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if "minio" in item.fixturenames:
            item.add_marker("peers")
        if item.path.parent.name == "memory":
            item.add_marker("resident")


@pytest.fixture
def new_workspace(tmp_path_factory):
    """Makes workspaces, for a test that needs more than one."""
    assert WEIR.exists(), f"{WEIR} is missing: run `make MODE=test`, or name another binary in WEIR"
    made = []

    def make():
        made.append(Workspace(tmp_path_factory.mktemp("ws"), tmp_path_factory.mktemp("logs")))
        return made[-1]

    yield make
    failures = []
    for workspace in made:
        try:
            workspace.close()
        except AssertionError as failure:
            failures.append(failure)
    assert not failures


@pytest.fixture
def ws(new_workspace):
    return new_workspace()
