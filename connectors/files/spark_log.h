/*
 * The log of Spark's file sink. Each batch has a file named by its number: the line "v1", then a JSON object for each
 * data file. Every so often that is `N.compact` and repeats all earlier entries, whose files Spark later deletes.
 */
#pragma once

#include "connectors/common/storage/storage.h"

#define SPARK_LOG_NAME "_spark_metadata"

struct spark_log;

/* `prefix` is the sink's folder in the storage, with a slash, or "". */
struct spark_log *spark_log_new(const char *prefix);
void spark_log_free(struct spark_log *log);
/* Takes in the batches that are new. */
bool spark_log_read(struct spark_log *log, struct storage *storage, struct error *err);
/* `name` is from the sink's folder. */
bool spark_log_has(const struct spark_log *log, const char *name);
