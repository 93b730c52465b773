/* The options that say how a source spells its dates and times. */
#pragma once

#include "core/values/value_read.h"
#include "engine/connector.h"

struct time_options {
    const struct node *timestamp_format, *date_format; /* One spelling, or a mapping from column to spelling. */
    struct snippet time_zone;
    const struct node *zone_abbreviations;
};
extern const struct option_def time_option_defs[];

/* For the columns of `schema`, which is NULL when they are inferred. False after a diagnostic. */
bool time_rules_bind(const struct connector_binding *binding, const struct time_options *options,
                     const struct type *schema, struct value_rules *rules);
