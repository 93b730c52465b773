/* Each step as DataFrame calls, with a comment wherever Spark then behaves otherwise. */
#include "core/time/interval_text.h"
#include "daemon/cli/export/job.h"
#include "engine/operators/join/join.h"

static void refuse_star(struct job *job, const struct frame *frame, const struct node *node) {
    if (frame->has_metadata && sql_has_star(job, node))
        diagnose(job->diagnostics, node->pos,
                 "this * cannot be exported: Spark would count `_metadata` among all columns; name the columns, or "
                 "`drop: _metadata` in a step before");
}

/* For a step whose output has no `_metadata`. Unless the step reads that column, it is dropped first, so * skips it. */
static void drop_unread_metadata(struct job *job, struct frame *frame, const struct node *arguments) {
    if (!frame->has_metadata || sql_has_word(job, arguments, "_metadata")) return;
    if (sql_has_star(job, arguments)) py_line(job, ".drop(\"_metadata\")");
    frame->has_metadata = false;
}

static struct text_list columns_of(struct job *job, const struct node *list) {
    struct items items = items_of(job, list);
    struct text_list columns = {0};
    for (size_t i = 0; i < items.count; i++) words_add(job, &columns, sql_column(job, &items.nodes[i]));
    return columns;
}

static void write_filter(struct job *job, struct frame *frame, const struct bound_options *step) {
    refuse_star(job, frame, step->node);
    py_line(job, ".where(%s)", sql_value(job, step->node));
}

static void write_select(struct job *job, struct frame *frame, const struct bound_options *step) {
    drop_unread_metadata(job, frame, step->node);
    struct items items = items_of(job, step->node);
    struct text_list values = {0};
    for (size_t i = 0; i < items.count; i++) {
        bool hides = frame->has_metadata && strcmp(items.nodes[i].scalar.text, "*") == 0;
        if (!hides) refuse_star(job, frame, &items.nodes[i]);
        words_add(job, &values, hides ? "\"* EXCEPT (_metadata)\"" : sql_value(job, &items.nodes[i]));
    }
    py_call(job, ".selectExpr", values);
    frame->has_metadata = false;
}

static void write_set(struct job *job, struct frame *frame, const struct bound_options *step) {
    refuse_star(job, frame, step->node);
    for (size_t i = 0; i < step->node->count; i++) {
        const struct node_entry *entry = &step->node->entries[i];
        const char *arguments[] = {py_string(job, plain_text(job, entry->key)), sql_column(job, entry->value)};
        py_call(job, ".withColumn", (struct text_list){arguments, 2});
    }
}

static void write_drop(struct job *job, struct frame *frame, const struct bound_options *step) {
    struct items items = items_of(job, step->node);
    struct text_list columns = {0};
    for (size_t i = 0; i < items.count; i++) {
        const struct frame *qualifier;
        const char *name = sql_name(job, plain_text(job, &items.nodes[i]), &qualifier);
        words_add(job, &columns, qualifier ? py_column(job, qualifier->key->scalar.text, name) : py_string(job, name));
        if (!qualifier && name_equal(name, "_metadata")) frame->has_metadata = false;
    }
    py_call(job, ".drop", columns);
}

static void write_rename(struct job *job, struct frame *frame, const struct bound_options *step) {
    for (size_t i = 0; i < step->node->count; i++) {
        const struct node_entry *entry = &step->node->entries[i];
        const struct frame *qualifier;
        const char *old = sql_name(job, plain_text(job, entry->key), &qualifier);
        const char *new = py_string(job, plain_text(job, entry->value));
        if (!qualifier) {
            py_line(job, ".withColumnRenamed(%s, %s)", py_string(job, old), new);
            if (name_equal(old, "_metadata")) frame->has_metadata = false;
            continue;
        }
        py_comment(job, "Spark cannot rename one side's column in its place, so it becomes the last.");
        py_line(job, ".withColumn(%s, %s)", new, py_column(job, qualifier->key->scalar.text, old));
        py_line(job, ".drop(%s)", py_column(job, qualifier->key->scalar.text, old));
    }
}

static void write_watermark(struct job *job, struct frame *frame, const struct bound_options *step) {
    static const struct treatment treatments[] = {
        {"column delay"},
        {"idle_after", .refusal = "Spark's watermark moves only with rows; remove it, and have quiet inputs send "
                                  "heartbeats"},
        {"max_ahead per_partition"},
        {0},
    };
    TREAT_OPTIONS(job, step->node, treatments);
    if (!option_is(step->node, "max_ahead", "off"))
        refuse_option(job, step->node, "max_ahead",
                      "Spark takes any event time; remove it, and `filter` on the time before the watermark");
    if (option_flag(job, step, "per_partition"))
        refuse_option(job, step->node, "per_partition", "Spark has one watermark for all partitions; remove it");
    int64_t delay_us = 0;
    watermark_delay_read(snippet_of(option_text(job, step->node, "delay")), &delay_us, job->diagnostics);
    py_comment(job, "Unlike weir: the watermark starts at 1970, so earlier rows are late. Each input's latest time is "
                    "forgotten at a restart, and a batch without data then waits for rows. Unread input does not hold "
                    "it, so rows of a backlog can be late.");
    if (!node_get(step->node, "max_ahead"))
        py_comment(job, "Unlike weir: one row from far in the future moves it, and makes all others late.");
    const char *column = name_sql(sql_name(job, option_text(job, step->node, "column"), NULL), job->arena);
    py_line(job, ".withWatermark(%s, %s)", py_string(job, column), py_string(job, duration_text(delay_us).text));
    frame->watermarked = true;
}

void note_aggregate(struct job *job, const struct frame *frame) {
    py_comment(job,
               "Unlike weir: %srows with a null time in a window are dropped unseen, and an edit of keys or "
               "functions that keeps their types is not noticed.",
               frame->watermarked ? "late rows and " : "");
}

static void write_aggregate(struct job *job, struct frame *frame, const struct bound_options *step) {
    drop_unread_metadata(job, frame, step->node);
    refuse_star(job, frame, step->node);
    note_aggregate(job, frame);
    py_call(job, ".groupBy", columns_of(job, node_get(step->node, "by")));
    struct text_list computed = columns_of(job, node_get(step->node, "compute"));
    if (!computed.count) words_add(job, &computed, "{}");
    py_call(job, ".agg", computed);
    frame->has_metadata = false;
}

static void write_deduplicate(struct job *job, struct frame *frame, const struct bound_options *step) {
    const char *method =
        option_flag(job, step, "within_watermark") ? "dropDuplicatesWithinWatermark" : "dropDuplicates";
    py_comment(job, "Unlike weir: of duplicates in one batch any may be kept, not always the first.%s",
               frame->watermarked ? " Late rows are dropped unseen, or pass if nothing later reads their time." : "");
    struct text_list by = option_names(job, step, "by");
    if (by.count)
        py_line(job, ".%s(%s)", method, py_list(job, by));
    else if (frame->has_metadata)
        py_line(job, ".transform(lambda rows: rows.%s(rows.drop(\"_metadata\").columns))", method);
    else
        py_line(job, ".%s()", method);
}

void note_stream_join(struct job *job) {
    py_comment(job, "Unlike weir: late rows are dropped unseen, and a row with a null key, or that fails a condition "
                    "about its own side, may not move the watermark. In a full outer join null keys match. A row with "
                    "a null time is never padded. A comparison with a constant can keep state for ever.");
}

static void write_join(struct job *job, struct frame *frame, const struct bound_options *step) {
    const struct frame *other = frame_find(job, node_get(step->node, "with")->scalar.text);
    const struct node *using = node_get(step->node, "using"), *condition = node_get(step->node, "condition");
    const struct snippet *written = option_parsed(step, "type");
    const char *type = join_kind_name((enum join_kind)join_kind_find(written->text));
    if (frame->streams && other->streams)
        note_stream_join(job);
    else if (frame->watermarked || other->watermarked)
        py_comment(job, "Unlike weir: a row with a null key, or that fails a condition about its own side, may not "
                        "move the watermark.");
    const char *on = using       ? py_list(job, option_names(job, step, "using"))
                     : condition ? sql_column(job, condition)
                                 : "F.lit(True)";
    py_call(job, ".join", (struct text_list){(const char *[]){other->variable, on, py_string(job, type)}, 3});
    frame->streams |= other->streams;
    frame->watermarked |= other->watermarked;
    frame->has_metadata |= other->has_metadata;
}

static void write_union(struct job *job, struct frame *frame, const struct bound_options *step) {
    if (frame->has_metadata) py_line(job, ".drop(\"_metadata\")");
    frame->has_metadata = false;
    struct items names = items_of(job, step->node);
    for (size_t i = 0; i < names.count; i++) {
        const struct frame *other = frame_find(job, names.nodes[i].scalar.text);
        py_line(job, ".unionByName(%s)", frame_visible(job, other));
        frame->watermarked |= other->watermarked;
    }
}

static void write_sort(struct job *job, struct frame *frame, const struct bound_options *step) {
    (void)frame;
    struct items items = items_of(job, step->node);
    struct text_list keys = {0};
    for (size_t i = 0; i < items.count; i++) {
        struct ast_sort_key key;
        struct error ignored;
        if (!ast_parse_sort_key(snippet_of(plain_text(job, &items.nodes[i])), job->arena, &key, &ignored)) continue;
        struct node text = {NODE_SCALAR, .scalar = {arena_printf(job->arena, "%.*s", STR_ARGS(key.ast->text))}};
        const char *nulls = key.nulls_first != key.descending ? "" : key.nulls_first ? "_nulls_first" : "_nulls_last";
        words_add(
            job, &keys,
            arena_printf(job->arena, "%s.%s%s()", sql_column(job, &text), key.descending ? "desc" : "asc", nulls));
    }
    py_call(job, ".orderBy", keys);
}

static void write_rule(struct job *job, struct frame *frame, const struct node_entry *rule) {
    const char *name = plain_text(job, rule->key);
    const struct node *check = rule->value->kind == NODE_MAP ? node_get(rule->value, "check") : rule->value;
    refuse_star(job, frame, check);
    if (option_is(rule->value, "on_fail", "fail")) {
        py_line(job, ".where(F.assert_true(%s, %s).isNull())", sql_column(job, check),
                py_string(job, arena_printf(job->arena, "a row breaks rule '%s'", name)));
    } else if (option_is(rule->value, "on_fail", "warn")) {
        py_comment(job, "Unlike weir: the count is in the query's progress, not in the log.%s",
                   frame->watermarked ? " Rows that a later filter removes still move the watermark." : "");
        /* Spark wants a name of its own for each observation. */
        const char *label = py_variable(job, arena_printf(job->arena, "%s_%s", job->owner, name));
        py_line(job, ".observe(%s, F.count_if(~%s.eqNullSafe(True)).alias(\"broken\"))", py_string(job, label),
                sql_column(job, check));
    } else {
        py_comment(job, "Rule '%s'. Unlike weir: rows that break it are dropped unseen%s.", name,
                   frame->watermarked ? ", and may not move the watermark" : "");
        py_line(job, ".where(%s)", sql_value(job, check));
    }
}

static void write_expect(struct job *job, struct frame *frame, const struct bound_options *step) {
    for (size_t i = 0; i < step->node->count; i++) write_rule(job, frame, &step->node->entries[i]);
}

void write_step(struct job *job, struct frame *frame, const struct declaration *step) {
    static const struct {
        const char *name;
        void (*write)(struct job *job, struct frame *frame, const struct bound_options *step);
    } writers[] = {
        {"filter", write_filter},
        {"select", write_select},
        {"set", write_set},
        {"drop", write_drop},
        {"rename", write_rename},
        {"watermark", write_watermark},
        {"aggregate", write_aggregate},
        {"deduplicate", write_deduplicate},
        {"join", write_join},
        {"union", write_union},
        {"sort", write_sort},
        {"expect", write_expect},
    };
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        if (strcmp(writers[i].name, step->key->scalar.text) != 0) continue;
        writers[i].write(job, frame, &step->options);
        return;
    }
    diagnose(job->diagnostics, step->key->pos,
             "step `%s` cannot be exported: Spark has no such step; export without it, and add a UDF to the job",
             step->key->scalar.text);
}
