"""A reload or a resume tries a Delta sink against its table."""

import pytest
from delta_tables import add_batch, delta_pipeline, write_batch
from test_delta_alter import RETENTION, alter


@pytest.mark.parametrize("schema", ["id BIGINT", None])
def test_check_and_reload_warn_of_a_property_that_the_table_lacks(ws, schema):
    ws.pipeline(delta_pipeline(schema))
    add_batch(ws, [{"id": 1}])
    daemon = ws.start()
    daemon.wait_for_log("continuing")
    ws.pipeline(delta_pipeline(schema, table_properties={RETENTION: "9 days", "weir.autoVacuum": False}))
    for log in ws.check().log, ws.weir("reload", "--state-dir", "state").log:
        assert log.count("`weir delta alter") == 1 and f"does not have {RETENTION} = 'interval 9 days'" in log
    daemon.stop()
    alter(ws, "--set", f"{RETENTION}=9 days")
    assert "warning" not in ws.check().log


def test_a_resume_that_the_table_refuses_leaves_the_pipeline_paused(ws):
    ws.pipeline(delta_pipeline(merge={"key": "id"}))
    write_batch(ws, [{"id": 1}])
    daemon = ws.start()
    daemon.wait_for_log("batch 0")
    ws.weir("pause", "pipeline", "--state-dir", "state")
    ws.weir("delta", "alter", "out", "--set", "delta.appendOnly=true")
    assert "delta.appendOnly" in ws.weir("resume", "pipeline", "--state-dir", "state", status=78).log
    assert "paused" in ws.weir("status", "--state-dir", "state", status=None).stdout
    daemon.stop()
    assert "no pipeline is left running or paused, so weir exits" in ws.start().wait(1).log
