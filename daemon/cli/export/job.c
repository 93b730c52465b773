/* The job's outline: its imports and helpers, `start`, which holds the pipeline, and `main`. */
#include "daemon/cli/export/job.h"
#include "core/time/interval_text.h"
#include "core/time/time_zone.h"

/* It holds no word of the user's: Python would take a line such as "coding: utf-7" here for the file's encoding. */
static void write_head(struct job *job) {
    struct text_list needed = job->packages;
    py_line(job, "\"\"\"A weir pipeline as a job for Spark 4.1, written by `weir export spark`.\n");
    py_line(job, "    spark-submit %s%s%sJOB.py --checkpoint FOLDER [--available-now]\n",
            needed.count ? "--packages " : "", py_joined(job, needed, ","), needed.count ? " \\\\\n        " : "");
    py_line(
        job,
        "Every node has to reach the checkpoint's folder and the paths below. Variables and secrets are read by the\n"
        "driver. Comments that start \"Unlike weir\" say where Spark behaves differently.\n\"\"\"\n\nimport argparse");
    if (job->reads_environment) py_line(job, "import os");
    if (job->reads_files) py_line(job, "from pathlib import Path");
    py_line(job, "\nfrom pyspark.sql import SparkSession\nfrom pyspark.sql import functions as F");
    for (enum helper helper = 0; helper < HELPER_COUNT; helper++)
        if (job->helpers[helper]) buffer_printf(&job->body, "\n\n%s", helper_texts[helper]);
}

static bool writes_files(const struct description *plan) {
    for (const struct plan_node *node = plan->nodes; node < plan->nodes + plan->node_count; node++)
        if (node->kind == PLAN_SINK && (strcmp(node->type, "files") == 0 || strcmp(node->type, "delta") == 0))
            return true;
    return false;
}

static void write_trigger(struct job *job) {
    const struct settings *settings = job->plan.settings;
    if (settings->trigger == TRIGGER_AVAILABLE_NOW) {
        py_line(job, "trigger = {\"availableNow\": True}");
        return;
    }
    if (settings->trigger == TRIGGER_REAL_TIME)
        py_comment(job,
                   "Unlike weir: PySpark has no real-time trigger, so rows wait for the end of their micro-batch.");
    if (settings->trigger == TRIGGER_DEFAULT && writes_files(&job->plan))
        py_comment(job, "Unlike weir: Spark does not space small batches. For a trickle, set a longer interval here.");
    int64_t interval_us = settings->trigger == TRIGGER_INTERVAL ? settings->interval_us : 0;
    py_line(job, "trigger = {\"availableNow\": True} if available_now else {\"processingTime\": \"%s\"}",
            duration_text(interval_us).text);
}

static void write_settings(struct job *job, bool resume) {
    const struct settings *settings = job->plan.settings;
    py_line(job, "\n\ndef start(spark, checkpoint, available_now=False):");
    job->depth++;
    py_line(job, "\"\"\"Starts a query for each sink, and returns them.\"\"\"");
    if (resume)
        py_comment(job, "Sources start where weir stopped. That applies only while the checkpoint's folder is new.");
    if (resume && job->pipeline->plan->stateful_count) py_comment(job, "Unlike weir: " STATE_STAYS ".");
    if (settings->sinks->count > 1)
        py_comment(job, "Unlike weir: each sink reads the sources for itself, and has batches of its own.");
    py_line(job, "spark.conf.set(\"spark.sql.session.timeZone\", %s)", py_string(job, settings->zone->name));
    if (settings->max_late.count != INT64_MAX)
        diagnose(job->diagnostics, settings->max_late_pos,
                 "`max_late` cannot be exported: Spark drops late rows and goes on; remove it, and watch "
                 "numRowsDroppedByWatermark");
    if (settings->on_error != ON_ERROR_FAIL)
        py_comment(
            job,
            "Unlike weir: an expression that fails for one row stops the job. The try_ functions give null instead.");
    py_line(job, "spark.conf.set(\"spark.sql.ansi.enabled\", True)");
    if (job->spells_variable) py_line(job, "spark.conf.set(\"spark.sql.variable.substitute\", False)");
    write_trigger(job);
}

static void write_main(struct job *job) {
    py_line(
        job,
        "\n\ndef main():\n"
        "    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])\n"
        "    parser.add_argument(\"--checkpoint\", required=True, help=\"the folder for Spark's offsets and state\")\n"
        "    parser.add_argument(\"--available-now\", action=\"store_true\", help=\"read what is there, then stop\")\n"
        "    arguments = parser.parse_args()");
    job->depth++;
    py_open_chain(job, "spark");
    py_line(job, "SparkSession.builder.appName(%s)", py_string(job, job->pipeline->settings.name));
    if (words_have(job->packages, PACKAGE_DELTA)) {
        py_line(job, ".config(\"spark.sql.extensions\", \"io.delta.sql.DeltaSparkSessionExtension\")");
        py_line(job,
                ".config(\"spark.sql.catalog.spark_catalog\", \"org.apache.spark.sql.delta.catalog.DeltaCatalog\")");
    }
    py_line(job, ".getOrCreate()");
    py_close_chain(job);
    py_line(job, "queries = start(spark, arguments.checkpoint, arguments.available_now)");
    py_line(job, "while queries:\n"
                 "        # The first query to fail raises its error here, which ends the job.\n"
                 "        queries = [query for query in queries if not query.awaitTermination(1)]\n"
                 "\n\nif __name__ == \"__main__\":\n    main()");
}

bool export_spark(struct pipeline *pipeline, bool resume, struct diagnostics *diagnostics, struct buffer *out,
                  struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct job job = {pipeline,    pipeline_describe(pipeline, arena), arena,
                      diagnostics, .body = {.arena = arena},           .depth = 1};
    const struct settings *settings = job.plan.settings;
    const struct declaration *each = job.plan.declarations, *end = each + job.plan.declaration_count;
    for (; each < end && each->kind != PLAN_SINK; each++)
        ARENA_PUSH(arena, job.frames, job.frame_count,
                   (struct frame){each, each->key, each->options.node, &each->options});
    job.reads_metadata = settings->streams && sql_has_word(&job, settings->streams, "_metadata");
    if (resume && !resume_read(&job, err)) return false;

    /* The body comes first, since it decides what the head has to hold. */
    struct text_list queries = {0};
    for (; each < end; each++) {
        const char *query = write_sink(&job, each);
        if (query) words_add(&job, &queries, query);
    }
    py_line(&job, "%s", "");
    py_line(&job, "return %s", py_list(&job, queries));
    struct buffer body = job.body;

    job.body = (struct buffer){.arena = arena};
    job.depth = 0;
    write_head(&job);
    write_settings(&job, resume);
    buffer_append(&job.body, body.data, body.length);
    job.depth = 0;
    write_main(&job);
    buffer_append(out, job.body.data, job.body.length);
    return true;
}
