/* Writes a staged batch's files again, for a table that has changed under them in a way that they do not suit. */
#pragma once

#include "connectors/common/lake/row_rules.h"
#include "connectors/delta/write/receipt.h"
#include "engine/connector.h"

struct restaging {
    const struct connector_context *context;
    struct storage *storage;
    const struct time_zone *zone;
    const struct delta_receipt *receipt;
    const struct lake_schema *table, *named_as_staged;
    const struct row_rules *rules;
    _Atomic int64_t *next_identity;
};

/* The rows that the table now refuses become durable refusals. A failure deletes the new files. */
bool delta_restage(const struct restaging *restaging, struct lake_files *out, struct error *err);
