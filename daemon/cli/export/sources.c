/* Sources and tables as Spark's readers. Kafka has files of its own. */
#include "daemon/cli/export/job.h"

static const struct treatment common_treatments[] = {{"type id watermark connection"}, {0}};

static void write_reader(struct job *job, const struct frame *frame, const char *format, const char *settings) {
    py_line(job, "spark.%s.format(%s)", frame->streams ? "readStream" : "read", py_string(job, format));
    if (settings) py_line(job, ".options(**%s)", settings);
}

static void write_file_choice(struct job *job, const struct frame *frame) {
    const struct node *node = frame->node;
    const char *glob = option_text(job, node, "glob");
    if (glob && strchr(glob, '/'))
        refuse_option(job, node, "glob", "Spark matches only a file's own name; remove the folders from the pattern");
    py_option(job, "pathGlobFilter", option_value(job, node, "glob"));
    if (!option_flag(job, frame->options, "recursive")) return;
    refuse_option(job, node, "partition_columns",
                  "Spark reads no key=value folders beside `recursive`; remove one of the two");
    py_comment(job, "Unlike weir: with this option, key=value folders fill no columns.");
    py_option(job, "recursiveFileLookup", "True");
}

static void write_after_read(struct job *job, const struct node *node) {
    const struct node *archive = node_get(node_get(node, "after_read"), "archive");
    if (!archive && !option_is(node, "after_read", "delete")) return;
    if (job->pipeline->settings.sinks->count > 1)
        refuse_option(job, node, "after_read",
                      "in Spark each sink reads the files on its own, and one would remove them before the other; "
                      "remove it");
    py_comment(job, "Unlike weir: a batch's files go only when the next batch starts%s.",
               archive ? ", and keep their whole path in the archive" : "");
    py_option(job, "cleanSource", archive ? "\"archive\"" : "\"delete\"");
    if (!archive) return;
    const char *folder = config_path(plain_text(job, archive), archive->pos.file, job->arena);
    py_option(job, "sourceArchiveDir", py_string(job, arena_printf(job->arena, "file://%s", folder)));
}

static void write_file_stream(struct job *job, const struct frame *frame) {
    const struct node *node = frame->node;
    if (!option_flag(job, frame->options, "include_existing"))
        refuse_option(job, node, "include_existing",
                      "Spark reads every file in the folder; move the old ones away, and remove it");
    if (option_chose(frame->options, "on_change", "follow") || option_chose(frame->options, "on_change", "reread"))
        refuse_option(job, node, "on_change",
                      "Spark reads a file once; have the writer start new files, and remove it");
    py_comment(job, "Unlike weir: a file is read as soon as it is listed, so move it in whole. Files of equal age come "
                    "in any order, and a later change to one is ignored.");
    bool by_bytes = node_get(node, "max_bytes_per_trigger") && !node_get(node, "max_files_per_trigger");
    if (node_get(node, "max_bytes_per_trigger") && !by_bytes)
        py_comment(job, "`max_bytes_per_trigger` is left out: Spark takes only one of the two limits.");
    if (by_bytes)
        py_number_option(job, "maxBytesPerTrigger", frame->options, "max_bytes_per_trigger");
    else if (node_get(node, "max_files_per_trigger") ||
             !job->pipeline->plan->hold_count) /* A limit would make rows late. */
        py_number_option(job, "maxFilesPerTrigger", frame->options, "max_files_per_trigger");
    py_line(job, ".option(\"maxFileAge\", \"36500d\")  # As in weir, no file is skipped for its age.");
    write_after_read(job, node);
}

static void write_malformed_mode(struct job *job, const struct frame *frame, bool is_csv) {
    if (is_csv) {
        bool header = option_flag(job, frame->options, "header");
        py_option(job, "header", header ? "True" : "False");
        if (header) py_comment(job, "Unlike weir: a file whose header is not in the schema's order stops the job.");
        if (header) py_option(job, "enforceSchema", "False");
        py_option(job, "multiLine", option_flag(job, frame->options, "multi_line") ? "True" : "False");
    } else {
        py_comment(job, "Unlike weir: each record has to be on one line.");
    }
    bool fails = job->pipeline->settings.on_error == ON_ERROR_FAIL;
    if (!fails) py_comment(job, "Unlike weir: a malformed record is dropped unseen. FAILFAST would stop the job.");
    py_option(job, "mode", fails ? "\"FAILFAST\"" : "\"DROPMALFORMED\"");
}

static void write_files(struct job *job, struct frame *frame) {
    static const struct treatment treatments[] = {
        {"glob recursive partition_columns max_files_per_trigger max_bytes_per_trigger include_existing on_change"},
        {"after_read settle allow_empty"},
        {"discovery queue backfill_interval forget_after refresh", "Spark lists the folder for each batch."},
        {0},
    };
    const struct node *node = frame->node;
    const struct format_type *format = format_of(job, frame->options, "format", USE_READ_FILES);
    struct place place = place_of(job, frame->options, true);
    TREAT_OPTIONS(job, node, common_treatments, treatments, place.treatments, decoding_treatments);
    if (!frame->streams) py_comment(job, "Unlike weir: the table's files are listed once, when the job starts.");
    struct decoding decoding = decoding_of(job, frame, format, false);
    write_reader(job, frame, format->spark.reader, place.settings);
    py_call(job, ".schema", (struct text_list){&decoding.schema, 1});
    py_options(job, decoding.options);
    if (format_parses_values(format)) write_malformed_mode(job, frame, format->spark.syntax == SPARK_CSV);
    write_file_choice(job, frame);
    if (frame->streams) write_file_stream(job, frame);
    py_line(job, ".load(%s)", place.path);
    frame->has_metadata = frame->streams && job->reads_metadata && !strcasestr(decoding.schema, "_metadata ");
    if (frame->has_metadata) py_line(job, ".select(\"*\", \"_metadata\")");
    for (size_t i = 0; i < decoding.afterward.count; i++) py_line(job, "%s", decoding.afterward.items[i]);
}

static void write_delta_stream(struct job *job, const struct frame *frame) {
    static const char *const flags[][2] = {{"skip_change_commits", "skipChangeCommits"},
                                           {"ignore_deletes", "ignoreDeletes"},
                                           {"change_feed", "readChangeFeed"}};
    const struct node *node = frame->node;
    if (frame->resume_start) {
        py_comment(job, "The first version that weir has not read.");
        py_option(job, "startingVersion", frame->resume_start);
    } else if (option_is(node, "starting_version", "earliest")) {
        py_comment(job, "Unlike weir: if the log no longer has version 0, name the oldest that it has.");
        py_option(job, "startingVersion", "0");
    } else {
        py_option(job, "startingVersion", option_value(job, node, "starting_version"));
        py_option(job, "startingTimestamp", option_value(job, node, "starting_timestamp"));
    }
    if (node_get(node, "max_files_per_trigger"))
        py_number_option(job, "maxFilesPerTrigger", frame->options, "max_files_per_trigger");
    if (node_get(node, "max_bytes_per_trigger"))
        py_number_option(job, "maxBytesPerTrigger", frame->options, "max_bytes_per_trigger");
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (option_flag(job, frame->options, flags[i][0])) py_option(job, flags[i][1], "True");
}

static void write_delta(struct job *job, struct frame *frame) {
    static const struct treatment treatments[] = {
        {"starting_version starting_timestamp max_files_per_trigger max_bytes_per_trigger"},
        {"skip_change_commits ignore_deletes change_feed"},
        {"poll_interval refresh", "Spark looks at the table for each batch."},
        {0},
    };
    need_package(job, PACKAGE_DELTA);
    struct place place = place_of(job, frame->options, false);
    TREAT_OPTIONS(job, frame->node, common_treatments, treatments, place.treatments);
    py_comment(job, "Unlike weir: a new column in the table stops the job, and a restart takes it up.");
    write_reader(job, frame, "delta", place.settings);
    if (frame->streams) write_delta_stream(job, frame);
    py_line(job, ".load(%s)", place.path);
}

static void write_rate(struct job *job, struct frame *frame) {
    static const struct treatment treatments[] = {{"rows_per_second"}, {0}};
    TREAT_OPTIONS(job, frame->node, common_treatments, treatments);
    write_reader(job, frame, "rate", NULL);
    py_number_option(job, "rowsPerSecond", frame->options, "rows_per_second");
    py_line(job, ".load()");
}

void write_source(struct job *job, struct frame *frame) {
    const struct node *node = frame->node, *type = node_get(node, "type");
    if (option_is(node, "type", "files"))
        write_files(job, frame);
    else if (option_is(node, "type", "kafka"))
        write_kafka_source(job, frame);
    else if (option_is(node, "type", "delta"))
        write_delta(job, frame);
    else if (option_is(node, "type", "rate"))
        write_rate(job, frame);
    else
        diagnose(job->diagnostics, type->pos,
                 "a `%s` %s cannot be exported: the job reads Kafka, files and Delta; copy the rows to one of those",
                 type->scalar.text, frame->streams ? "source" : "table");
}
