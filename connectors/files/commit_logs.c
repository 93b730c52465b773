#include "connectors/files/commit_logs.h"

#include "connectors/files/spark_log.h"
#include "core/os/fs.h"

struct commit_log {
    const char *prefix;      /* Of the names that it covers: "", or a subfolder and a slash. */
    struct spark_log *spark; /* NULL for Delta's. */
    bool was_found;
};

/* `folder` is where Spark's log is, if that is not at the prefix. */
static void add_log(struct commit_logs *logs, struct str prefix, bool is_spark, const char *folder) {
    for (size_t i = 0; i < logs->count; i++) {
        struct commit_log *log = &logs->items[i];
        if (!str_equal(str_of(log->prefix), prefix) || is_spark != (log->spark != NULL)) continue;
        log->was_found = true;
        return;
    }
    if (!logs->arena) logs->arena = arena_new();
    const char *kept = arena_strndup(logs->arena, prefix.data, prefix.length);
    ARENA_PUSH(logs->arena, logs->items, logs->count,
               (struct commit_log){kept, is_spark ? spark_log_new(folder ? folder : kept) : NULL, true});
    logs->has_new_log = true;
}

bool commit_logs_note(struct commit_logs *logs, const char *name) {
    for (const char *at = name; *at; at += *at == '/') {
        struct str part = {at, strcspn(at, "/")};
        bool is_spark = str_equal(part, STR(SPARK_LOG_NAME));
        if (is_spark || str_equal(part, STR(DELTA_LOG_NAME))) {
            add_log(logs, (struct str){name, (size_t)(at - name)}, is_spark, NULL);
            return true;
        }
        at += part.length;
    }
    return false;
}

const char *folder_with_log(const char *root, const char *log_name, struct arena *arena) {
    char *path = arena_strdup(arena, root);
    while (!fs_exists(arena_printf(arena, "%s/%s", path, log_name))) {
        char *slash = strrchr(path, '/');
        if (!slash || !strchr(slash, '=')) return NULL;
        *slash = '\0';
    }
    return path;
}

/* No walk finds the log of a folder of which the root is a partition. */
static void look_above(struct commit_logs *logs) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *root = logs->folder->root, *folder = folder_with_log(root, SPARK_LOG_NAME, arena);
    struct buffer up = {.arena = arena};
    for (const char *at = folder ? root + strlen(folder) : ""; *at; at++)
        if (*at == '/') buffer_append_text(&up, "../");
    if (up.length) add_log(logs, STR(""), true, buffer_text(&up));
}

bool commit_logs_refresh(struct commit_logs *logs, struct error *err) {
    if (folder_is_posix(logs->folder)) look_above(logs);
    for (size_t i = logs->count; i-- > 0;) {
        struct commit_log *log = &logs->items[i];
        if (!log->was_found) {
            spark_log_free(log->spark);
            *log = logs->items[--logs->count];
            continue;
        }
        log->was_found = false;
        if (log->spark && !spark_log_read(log->spark, logs->folder->storage, err)) return false;
    }
    return true;
}

bool commit_logs_admit(const struct commit_logs *logs, const char *name, bool *admitted, struct error *err) {
    const struct commit_log *nearest = NULL;
    for (size_t i = 0; i < logs->count; i++) {
        const struct commit_log *log = &logs->items[i];
        int length = (int)strlen(log->prefix);
        if (strncmp(name, log->prefix, (size_t)length) != 0) continue;
        if (!log->spark)
            return error_set(err, ERR_FATAL, "%s%s%.*s " DELTA_TABLE_ADVICE, logs->folder->root, length ? "/" : "",
                             MAX(length - 1, 0), log->prefix);
        if (!nearest || strlen(nearest->prefix) < (size_t)length) nearest = log;
    }
    *admitted = !nearest || spark_log_has(nearest->spark, name + strlen(nearest->prefix));
    return true;
}

void commit_logs_close(struct commit_logs *logs) {
    for (size_t i = 0; i < logs->count; i++) spark_log_free(logs->items[i].spark);
    arena_free(logs->arena);
    *logs = (struct commit_logs){0};
}
