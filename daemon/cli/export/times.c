/* A source's timestamp_format and date_format as Spark's options, or as conversions where it has none. */
#include "connectors/common/formats/time_options.h"
#include "daemon/cli/export/job.h"

struct conversion {
    struct job *job;
    const struct node *source;
    bool has_refused, converts_text;
};

/* Why the job cannot read a time of this type and spelling; or NULL. */
static const char *obstacle(const struct node *source, const struct type *type, const struct time_spelling *spelling) {
    if (spelling->pattern)
        return type->id == TYPE_TIMESTAMP_NTZ || (type->id == TYPE_TIMESTAMP && node_get(source, "time_zone"))
                   ? "the job applies a column's own pattern only to a DATE, or to a TIMESTAMP in the pipeline's zone; "
                     "read the column as STRING, and convert it in a step"
                   : NULL;
    return type->id == (spelling == &epoch_spellings[EPOCH_DAYS] ? TYPE_DATE : TYPE_TIMESTAMP)
               ? NULL
               : "the job converts days since 1970 only to DATE, and other counts only to TIMESTAMP; read the column "
                 "as "
                 "BIGINT, and convert it in a step";
}

static const struct type *convert_time(struct conversion *conversion, const struct value_rules *rules,
                                       const struct type *type, const char **column) {
    struct job *job = conversion->job;
    const struct time_spelling *spelling = type->id == TYPE_DATE ? rules->date : rules->timestamp;
    if (!spelling || (spelling->pattern && !rules->named_type)) return type;
    const char *reason = obstacle(conversion->source, type, spelling);
    if (reason) {
        const char *option = type->id == TYPE_DATE ? "date_format" : "timestamp_format";
        if (!conversion->has_refused) refuse_option(job, conversion->source, option, reason);
        conversion->has_refused = true;
        return type;
    }
    if (spelling->pattern) {
        conversion->converts_text = true;
        *column = arena_printf(job->arena, "F.try_to_timestamp(%s, F.lit(%s))%s", *column,
                               py_string(job, spelling->text), type->id == TYPE_DATE ? ".cast(\"date\")" : "");
        return type_of(TYPE_STRING);
    }
    if (type->id == TYPE_DATE)
        *column = arena_printf(job->arena, "F.date_from_unix_date(%s.cast(\"int\"))", *column);
    else if (spelling == &epoch_spellings[EPOCH_NANOS])
        *column = arena_printf(job->arena, "F.timestamp_micros(F.floor(%s / 1000).cast(\"bigint\"))", *column);
    else
        *column = arena_printf(job->arena, "F.timestamp_micros(F.floor(%s * %lld).cast(\"bigint\"))", *column,
                               (long long)(spelling->unit_ns / epoch_spellings[EPOCH_MICROS].unit_ns));
    return type_decimal(job->arena, 28, 9);
}

/* Returns the type to read, which is `type` itself if Spark's reader does it all. `*column` gains the conversion. */
static const struct type *convert(struct conversion *conversion, const struct value_rules *rules,
                                  const struct type *type, const char **column) {
    if (type_is_datetime(type)) return convert_time(conversion, rules, type, column);
    if (!type_is_nested(type)) return type;
    struct job *job = conversion->job;
    struct field *fields = arena_copy(job->arena, type->fields, type->field_count * sizeof(*fields));
    const char *whole = *column;
    bool is_struct = type->id == TYPE_STRUCT;
    for (size_t i = type->id == TYPE_MAP; i < type->field_count; i++) {
        const char *name = fields[i].name;
        const char *part = is_struct ? arena_printf(job->arena, "%s[%s]", whole, py_string(job, name)) : "item";
        fields[i].type = convert(conversion, is_struct ? value_rules_for(rules, name) : rules, fields[i].type, &part);
        if (fields[i].type == type->fields[i].type) continue;
        if (is_struct)
            *column = arena_printf(job->arena, "%s.withField(%s, %s)", *column,
                                   py_string(job, name_sql(name, job->arena)), part);
        else if (type->id == TYPE_ARRAY)
            *column = arena_printf(job->arena, "F.transform(%s, lambda item: %s)", whole, part);
        else
            *column = arena_printf(job->arena, "F.transform_values(%s, lambda _, item: %s)", whole, part);
    }
    return *column == whole ? type : type_nested(job->arena, type->id, fields, type->field_count);
}

const struct type *times_to_read(struct job *job, const struct node *source, const struct type *schema,
                                 struct decoding *decoding) {
    struct time_options options = {node_get(source, "timestamp_format"), node_get(source, "date_format")};
    if (!format_parses_values(decoding->format)) {
        static const char reason[] = "Spark has no such option for this format; read the column as it is stored, and "
                                     "convert it in a step";
        refuse_option(job, source, "timestamp_format", reason);
        refuse_option(job, source, "date_format", reason);
        refuse_option(job, source, "time_zone", reason);
        return schema;
    }
    struct connector_binding binding = {.node = source, .arena = job->arena, .diagnostics = job->diagnostics};
    struct value_rules rules;
    if (!time_rules_bind(&binding, &options, node_get(source, "schema") ? schema : NULL, &rules)) return schema;
    /* A mapping's patterns are spelled out, so none may be a secret. */
    if (rules.maps_timestamps) plain_text(job, options.timestamp_format);
    if (rules.maps_dates) plain_text(job, options.date_format);
    if (rules.timestamp && rules.timestamp->pattern) {
        words_add_pair(job, &decoding->options, "timestampFormat", option_value(job, source, "timestamp_format"));
        if (type_contains(schema, TYPE_TIMESTAMP_NTZ))
            words_add_pair(job, &decoding->options, "timestampNTZFormat",
                           option_value(job, source, "timestamp_format"));
    }
    if (rules.date && rules.date->pattern)
        words_add_pair(job, &decoding->options, "dateFormat", option_value(job, source, "date_format"));
    words_add_pair(job, &decoding->options, "timeZone", option_value(job, source, "time_zone"));

    struct conversion conversion = {job, source};
    struct field *fields = arena_copy(job->arena, schema->fields, schema->field_count * sizeof(*fields));
    for (size_t i = 0; i < schema->field_count; i++) {
        const char *name = fields[i].name;
        const char *column = py_column(job, NULL, name);
        fields[i].type = convert(&conversion, value_rules_for(&rules, name), fields[i].type, &column);
        if (fields[i].type != schema->fields[i].type)
            words_add(job, &decoding->afterward,
                      arena_printf(job->arena, ".withColumn(%s, %s)", py_string(job, name), column));
    }
    if (conversion.converts_text)
        py_comment(job, "Unlike weir: a time that does not match its column's own pattern is null.");
    return type_struct(job->arena, fields, schema->field_count);
}
