/* `envelope: debezium`: records are change events, and a source's columns are those of the changed row. */
#pragma once

#include "config/options.h"

struct connector_binding;
struct decoder;
struct field;

enum envelope_kind { ENVELOPE_NONE, ENVELOPE_DEBEZIUM };
enum decimal_handling { DECIMALS_AUTO, DECIMALS_PRECISE, DECIMALS_STRING };

struct envelope_options {
    enum envelope_kind kind;
    enum decimal_handling decimals;
};
extern const struct option_def envelope_option_defs[];

/* They end decoder->output. */
enum change_column { CHANGE_TYPE, CHANGE_SEQUENCE, CHANGE_COMMIT_TIMESTAMP, CHANGE_COLUMN_COUNT };
extern const char *const change_column_names[CHANGE_COLUMN_COUNT];

/* Once the decoder has its output: sets decoder->envelope, and adds the columns. False after a diagnostic. */
bool envelope_bind(const struct connector_binding *binding, const struct envelope_options *options,
                   struct decoder *decoder);
/* Why a row with this column cannot be read, as its name is one of those above; or NULL. */
const char *envelope_name_clash(const struct decoder *decoder, struct arena *arena, const char *name);

#define ENVELOPE_ADVICE "for Debezium's change events, set `envelope: debezium`"

/* Whether a record with these fields may be a change event, bare or in its wrapper. Only their names count. */
bool looks_like_envelope(const struct field *fields, size_t count);
