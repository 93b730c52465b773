/* The lookup table that every SQL database has. A product adds the options that say where it is. */
#pragma once

#include "connectors/common/database/database.h"

extern const struct option_def database_table_option_defs[];
#define DATABASE_TABLE_OPTIONS                                                                                         \
    { "Reading from a database", OPT_GROUP, .table = database_table_option_defs }

struct source *database_table_bind(const struct connector_binding *binding, const struct source_type *type,
                                   struct database *db);
bool database_table_open(struct source *base, const struct connector_context *context, const bool *needed,
                         struct error *err);
bool database_table_plan(struct source *base, struct offer *offer, struct error *err);
enum claim database_table_claim(struct source *base, struct piece *piece, void **work);
bool database_table_read(struct source *base, struct piece *piece, void *work);
bool database_table_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err);
void database_table_close(struct source *base);

/* All of a source_type but its name, its options and `bind`. */
#define DATABASE_TABLE_CALLS                                                                                           \
    .lag_unit = "rows", .open = database_table_open, .plan = database_table_plan, .claim = database_table_claim,       \
    .read = database_table_read, .infer = database_table_infer, .close = database_table_close
