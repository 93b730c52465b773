/* Each sink as a query of its own. What needs the batch's number, or a merge, goes through foreachBatch. */
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/properties.h"
#include "daemon/cli/export/job.h"

#include <inttypes.h>

struct sink_writing {
    struct job *job;
    const struct node *node;
    const struct bound_options *options;
    const char *variable, *rows;
    const char *mode, *batch_id_column;
    struct place place;            /* For files and Delta, */
    struct text_list partition_by; /* as is this. */
};

static const struct treatment common_treatments[] = {{"type id from mode batch_id_column connection"}, {0}};

static const char *open_function(struct sink_writing *sink, const char *verb, const char *parameters) {
    struct job *job = sink->job;
    const char *name = py_variable(job, arena_printf(job->arena, "%s_%s", verb, job->owner));
    py_line(job, "%s", "");
    py_line(job, "def %s(%s):", name, parameters);
    job->depth++;
    return name;
}

static const char *open_batch_function(struct sink_writing *sink) {
    const char *name = open_function(sink, "write", "rows, batch_id");
    if (sink->batch_id_column) {
        py_comment(sink->job, "Spark numbers this sink's batches on their own, from 0.");
        py_line(sink->job, "rows = rows.withColumn(%s, F.lit(batch_id).cast(\"bigint\"))",
                py_string(sink->job, sink->batch_id_column));
    }
    return name;
}

static void open_query(struct sink_writing *sink, const char *rows) {
    py_open_chain(sink->job, sink->variable);
    py_line(sink->job, "%s.writeStream", rows);
}

static void open_batch_query(struct sink_writing *sink, const char *function) {
    sink->job->depth--;
    open_query(sink, sink->rows);
    py_line(sink->job, ".foreachBatch(%s)", function);
}

static void write_console(struct sink_writing *sink) {
    static const struct treatment treatments[] = {{"format max_rows max_width"}, {0}};
    struct job *job = sink->job;
    const char *function = open_batch_function(sink);
    TREAT_OPTIONS(job, sink->node, common_treatments, treatments);
    if (option_chose(sink->options, "format", "json")) {
        job->helpers[HELPER_SPELLING] = true;
        py_line(job, "for (line,) in rows.select(F.to_json(F.struct(\"*\"), SPELLING)).collect():");
        py_line(job, "    print(line, flush=True)");
    } else {
        py_comment(
            job,
            "Spark commits a batch's state only when all its rows were computed, which show() alone would not do.");
        py_line(job, "rows.localCheckpoint().show(%" PRId64 ", truncate=%" PRId64 ")",
                option_number(job, sink->options, "max_rows"), option_number(job, sink->options, "max_width"));
    }
    open_batch_query(sink, function);
}

static void read_place(struct sink_writing *sink) {
    sink->place = place_of(sink->job, sink->options, false);
    sink->partition_by = option_names(sink->job, sink->options, "partition_by");
}

static void write_place(struct sink_writing *sink) {
    if (sink->partition_by.count) py_call(sink->job, ".partitionBy", sink->partition_by);
    if (sink->place.settings) py_line(sink->job, ".options(**%s)", sink->place.settings);
    py_option(sink->job, "path", sink->place.path);
}

static void write_files(struct sink_writing *sink) {
    static const struct treatment treatments[] = {
        {"partition_by compression"},
        {"batch_id_column",
         .refusal = "Spark's file sink does not know the batch's number; remove it, or write to Delta"},
        {0},
    };
    struct job *job = sink->job;
    const struct node *node = sink->node;
    const struct format_type *format = format_of(job, sink->options, "format", USE_WRITE_FILES);
    bool is_csv = format->spark.syntax == SPARK_CSV;
    read_place(sink);
    const char *rows = sink->rows;
    if (is_csv && option_flag(job, sink->options, "escape_formulas")) {
        job->helpers[HELPER_ESCAPE_FORMULAS] = job->helpers[HELPER_COLUMNS] = true;
        rows = arena_printf(job->arena, "%s.select(escape_formulas(%s, but=%s))", rows, rows,
                            py_list(job, sink->partition_by));
    }
    open_query(sink, rows);
    TREAT_OPTIONS(job, node, treatments, common_treatments, sink->place.treatments, encoding_treatments);
    py_comment(job,
               "Unlike weir: only the log in _spark_metadata tells whole files from those of a failed batch. Spark "
               "reads a folder by that log, so it will not see files that weir wrote there.");
    py_line(job, ".format(\"%s\")", format->spark.writer);
    if (format_parses_values(format)) {
        job->helpers[HELPER_SPELLING] = true;
        py_line(job, ".options(**SPELLING)");
    }
    if (is_csv) py_options(job, csv_writing_options(job, node));
    if (is_csv) py_option(job, "header", option_flag(job, sink->options, "header") ? "True" : "False");
    py_option(job, "compression", option_value(job, node, "compression"));
    write_place(sink);
}

static void write_kafka(struct sink_writing *sink) {
    static const struct treatment treatments[] = {
        {"brokers event_hubs properties topic topic_column key tombstone_when headers delivery"}, {0}};
    struct job *job = sink->job;
    const char *records = open_function(sink, "records_for", "rows");
    TREAT_OPTIONS(job, sink->node, common_treatments, treatments, encoding_treatments);
    write_kafka_records(job, sink->options);
    job->depth--;
    if (sink->batch_id_column) {
        const char *function = open_batch_function(sink);
        py_line(job, "(");
        job->depth++;
        py_line(job, "%s(rows).write", records);
        write_kafka_destination(job, sink->node);
        py_line(job, ".save()");
        py_close_chain(job);
        open_batch_query(sink, function);
    } else {
        open_query(sink, arena_printf(job->arena, "%s(%s)", records, sink->rows));
        write_kafka_destination(job, sink->node);
    }
    if (option_chose(sink->options, "delivery", "at_least_once")) return;
    py_comment(job, "Unlike weir: delivery is at least once, so a batch can come twice after a failure.");
    diagnose_warning(job->diagnostics, node_pos(sink->node, "type"),
                     "Spark writes to Kafka at least once, so after a failure sink '%s' can repeat rows", job->owner);
}

static bool merges_schema(const struct sink_writing *sink) {
    const struct pipeline *pipeline = sink->job->pipeline;
    bool may_grow = false;
    for (size_t i = 0; i < pipeline->plan->inferring_count; i++)
        may_grow |= pipeline->plan->inferring[i]->op.has_inferred_schema;
    return node_get(sink->node, "merge_schema") ? option_flag(sink->job, sink->options, "merge_schema") : may_grow;
}

/* Nothing for a NULL value. */
static void add_keyword(struct job *job, struct text_list *arguments, const char *name, const char *value) {
    if (value) words_add(job, arguments, arena_printf(job->arena, "%s=%s", name, value));
}

/* The pipeline is bound, so they are valid. */
static struct string_map table_properties(struct sink_writing *sink) {
    struct job *job = sink->job;
    const struct node *own = node_get(sink->node, "table_properties");
    struct string_map properties = {0};
    struct error ignored;
    for (size_t i = 0; own && i < own->count; i++) {
        struct string_pair property = {own->entries[i].key->scalar.text, own->entries[i].value->scalar.text};
        if (delta_property_normalize(&property, job->arena, &ignored))
            delta_property_set(&properties, property.key, property.value, job->arena);
    }
    if (option_flag(job, sink->options, "change_feed"))
        delta_property_set(&properties, DELTA_CHANGE_FEED, "true", job->arena);
    if (option_flag(job, sink->options, "deletion_vectors"))
        delta_property_set(&properties, DELTA_DELETION_VECTORS, "true", job->arena);
    return properties;
}

/* As a dict, or NULL without any. Comments say where the job differs. */
static const char *write_properties(struct sink_writing *sink) {
    struct job *job = sink->job;
    struct string_map properties = table_properties(sink);
    struct text_list entries = {0};
    bool has_constraint = false;
    for (size_t i = 0; i < properties.count; i++) {
        struct string_pair property = properties.items[i];
        has_constraint |= text_starts_with(property.key, DELTA_CONSTRAINT_PREFIX);
        if (delta_property_needs_databricks(property)) {
            py_comment(job, "Left out, since only Databricks takes it: %s = %s.", property.key, property.value);
            continue;
        }
        words_add(job, &entries, property.key);
        words_add(job, &entries, py_string(job, property.value));
    }
    if (has_constraint) py_comment(job, "Unlike weir: a row that breaks a constraint stops the job.");
    return entries.count ? py_dict(job, entries) : NULL;
}

/* Spark's own sink makes only a plain table. */
static bool needs_table_creation(struct sink_writing *sink) {
    return table_properties(sink).count || node_get(sink->node, "cluster_by");
}

static void write_table_creation(struct sink_writing *sink, const char *rows) {
    struct job *job = sink->job;
    struct text_list arguments = {0};
    words_add(job, &arguments, rows);
    words_add(job, &arguments, sink->place.path);
    if (sink->partition_by.count) add_keyword(job, &arguments, "partition_by", py_list(job, sink->partition_by));
    struct items cluster_by = items_of(job, node_get(sink->node, "cluster_by"));
    struct text_list clustering = {0};
    for (size_t i = 0; i < cluster_by.count; i++)
        words_add(job, &clustering, py_string(job, cluster_by.nodes[i].scalar.text));
    if (clustering.count) add_keyword(job, &arguments, "cluster_by", py_list(job, clustering));
    add_keyword(job, &arguments, "properties", write_properties(sink));
    add_keyword(job, &arguments, "settings", sink->place.settings);
    job->helpers[HELPER_CREATE_TABLE] = true;
    py_call(job, "create_table", arguments);
}

static void write_merge(struct sink_writing *sink, const struct node *merge) {
    static const struct treatment treatments[] = {{"key sequence_by delete_when except keep_deletes"}, {0}};
    struct job *job = sink->job;
    struct bound_options options = option_section(sink->options, "merge");
    TREAT_OPTIONS(job, merge, treatments);
    struct text_list sequence = option_names(job, &options, "sequence_by"),
                     except = option_names(job, &options, "except");
    for (size_t i = 0; i < sequence.count; i++)
        for (size_t j = 0; j < except.count; j++)
            if (name_equal(sequence.items[i], except.items[j]))
                refuse_option(job, merge, "except",
                              "Spark can compare only a `sequence_by` that the table holds; keep that column");
    const struct node *delete_when = node_get(merge, "delete_when");
    const char *settings = sink->place.settings;
    if (settings) {
        py_line(job, "for name, value in %s.items():", settings);
        py_line(job, "    rows.sparkSession.conf.set(name, value)");
    }
    write_table_creation(sink, except.count ? arena_printf(job->arena, "rows.drop(%s)", py_joined(job, except, ", "))
                                            : "rows");
    py_comment(job,
               "Unlike weir: a change with a null key or sequence is dropped unseen, and between files or Kafka "
               "partitions of one batch the later change need not win.%s",
               sequence.count && delete_when
                   ? " Deletes are not remembered, so an older update in a later batch brings its row back."
                   : "");
    struct text_list arguments = {0};
    words_add(job, &arguments, "rows");
    words_add(job, &arguments, sink->place.path);
    add_keyword(job, &arguments, "key", py_list(job, option_names(job, &options, "key")));
    if (sequence.count) add_keyword(job, &arguments, "sequence_by", py_list(job, sequence));
    if (delete_when) add_keyword(job, &arguments, "delete_when", sql_value(job, delete_when));
    if (except.count) add_keyword(job, &arguments, "leave_out", py_list(job, except));
    if (merges_schema(sink)) words_add(job, &arguments, "merge_schema=True");
    job->helpers[HELPER_MERGE] = true;
    py_call(job, "merge", arguments);
}

static void write_delta_destination(struct sink_writing *sink) {
    py_line(sink->job, ".format(\"delta\")");
    if (merges_schema(sink)) py_option(sink->job, "mergeSchema", "True");
    write_place(sink);
}

static void write_numbered_delta_batch(struct sink_writing *sink) {
    struct job *job = sink->job;
    if (needs_table_creation(sink)) write_table_creation(sink, "rows");
    py_line(job, "(");
    job->depth++;
    py_line(job, "rows.write.mode(\"%s\")", strcmp(sink->mode, "complete") == 0 ? "overwrite" : "append");
    write_delta_destination(sink);
    py_comment(job, "By these two, Delta knows a batch that comes again after a failure.");
    py_option(job, "txnAppId", "spark.sparkContext.getLocalProperty(\"sql.streaming.queryId\")");
    py_option(job, "txnVersion", "batch_id");
    py_line(job, ".save()");
    py_close_chain(job);
}

static void write_delta(struct sink_writing *sink) {
    static const struct treatment treatments[] = {
        {"partition_by merge merge_schema change_feed deletion_vectors table_properties"},
        {"cluster_by", "Spark clusters a table's rows only when you run OPTIMIZE."},
        {"auto_vacuum", "in Spark, run VACUUM from a scheduled job."},
        {"auto_compact", "in Spark that is the table's property delta.autoOptimize.autoCompact."},
        {0},
    };
    struct job *job = sink->job;
    const struct node *merge = node_get(sink->node, "merge");
    need_package(job, PACKAGE_DELTA);
    read_place(sink);
    if (merge || sink->batch_id_column) {
        const char *function = open_batch_function(sink);
        if (merge)
            write_merge(sink, merge);
        else
            write_numbered_delta_batch(sink);
        open_batch_query(sink, function);
    } else {
        /* Without an aggregate the two modes give the same rows, and Delta's sink takes only append. */
        if (strcmp(sink->mode, "update") == 0) sink->mode = "append";
        if (needs_table_creation(sink)) {
            py_line(job, "%s", "");
            write_table_creation(sink, sink->rows);
        }
        open_query(sink, sink->rows);
        write_delta_destination(sink);
    }
    TREAT_OPTIONS(job, sink->node, common_treatments, treatments, sink->place.treatments);
}

/* The id as one folder's name, which no other id has. */
static const char *folder_name(struct job *job, const char *id) {
    struct buffer name = {.arena = job->arena};
    for (const char *at = id; *at; at++) {
        bool plain = strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", *at);
        buffer_printf(&name, plain ? "%c" : "~%02x", (unsigned char)*at);
    }
    return buffer_text(&name);
}

const char *write_sink(struct job *job, const struct declaration *declaration) {
    static const struct {
        const char *type;
        void (*write)(struct sink_writing *sink);
    } writers[] = {{"console", write_console}, {"files", write_files}, {"kafka", write_kafka}, {"delta", write_delta}};
    const struct node *node = declaration->options.node, *from = node_get(node, "from");
    const struct frame *frame = frame_write(job, from->scalar.text, from->pos);
    size_t kind = 0;
    while (kind < COUNT_OF(writers) && !option_is(node, "type", writers[kind].type)) kind++;
    if (kind == COUNT_OF(writers))
        diagnose(job->diagnostics, node_pos(node, "type"),
                 "sink type `%s` cannot be exported: the job writes to Kafka, files, Delta and the console; write to "
                 "one of those, and let a pipeline here carry the rows on",
                 node_get(node, "type")->scalar.text);
    if (!frame || kind == COUNT_OF(writers)) return NULL;

    job->owner = plain_text(job, declaration->key);
    struct sink_writing sink = {job, node, &declaration->options, py_variable(job, job->owner),
                                frame_visible(job, frame)};
    sink.mode = mode_names[*(const enum output_mode *)option_parsed(sink.options, "mode")];
    sink.batch_id_column = option_text(job, node, "batch_id_column");
    writers[kind].write(&sink);
    const char *id = option_text(job, node, "id");
    py_line(job, ".outputMode(\"%s\")", sink.mode);
    py_line(job, ".queryName(%s)", py_string(job, job->owner));
    py_line(job, ".option(\"checkpointLocation\", f\"{checkpoint}/%s\")", folder_name(job, id ? id : job->owner));
    py_line(job, ".trigger(**trigger)");
    py_line(job, ".start()");
    py_close_chain(job);
    return sink.variable;
}
