/* Makes a path absolute and tidy, as the checkpoint must know it whatever the working directory. */
#include "config/path.h"

#include "config/options.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool starts_with(const char *path, const char *prefix) { return strncasecmp(path, prefix, strlen(prefix)) == 0; }

const char *path_without_file_scheme(const char *path) {
    if (starts_with(path, "file://localhost/")) return path + strlen("file://localhost");
    if (starts_with(path, "file:///")) return path + strlen("file://");
    return starts_with(path, "file:/") && !starts_with(path, "file://") ? path + strlen("file:") : path;
}

/* A colon alone makes no scheme, since a folder may be called "logs:2026". The name of a JDBC driver has two. */
bool path_has_scheme(const char *path) {
    path = path_without_file_scheme(path);
    if (strstr(path, "://") || starts_with(path, "dbfs:") || starts_with(path, "file:") || starts_with(path, "jdbc:"))
        return true;
    const char *end = path + strspn(path, LETTERS "0123456789+.-");
    return strspn(path, LETTERS) && *end == ':' && (!end[1] || end[1] == '/' || end[1] == '\\');
}

const char *path_scheme_advice(const char *path) {
    if (starts_with(path, "dbfs:"))
        return "; DBFS exists only inside Databricks, so name the storage behind it, or the folder where that is "
               "mounted";
    if (starts_with(path, "file:")) return "; a file: path is absolute and names no host, as in file:/data/in";
    if (starts_with(path, "jdbc:")) return "; write the path of the file alone";
    return strstr(path, "://") ? "" : "; if a local folder has this name, put ./ before it";
}

/* Appends the parts of `path` to an absolute path that has no final slash. */
static void append_tidily(struct buffer *out, const char *path) {
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        struct str part = {path, strcspn(path, "/")};
        path += part.length;
        if (str_equal(part, STR(".."))) {
            while (out->length && out->data[--out->length] != '/') continue;
        } else if (!str_equal(part, STR("."))) {
            buffer_printf(out, "/%.*s", STR_ARGS(part));
        }
    }
}

const char *config_path(const char *path, const char *pipeline_file, struct arena *arena) {
    AUTO_BUFFER struct buffer out = {0};
    path = path_without_file_scheme(path);
    if (path[0] != '/') {
        /* Links are resolved here, so that a path is the same however the pipeline file was named. */
        AUTO_FREE char *folder = path_folder(pipeline_file ? pipeline_file : "");
        char *base = realpath(folder, NULL);
        bool exists = base != NULL;
        if (!exists && folder[0] != '/') base = getcwd(NULL, 0);
        if (base) append_tidily(&out, base);
        if (!exists) append_tidily(&out, folder);
        free(base);
    }
    append_tidily(&out, path);
    return arena_strdup(arena, out.length ? buffer_text(&out) : "/");
}
