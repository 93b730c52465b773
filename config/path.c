/* Makes a path absolute and tidy, as the checkpoint must know it whatever the working directory. */
#include "config/options.h"
#include "core/fs.h"
#include "core/memory.h"

#include <stdlib.h>
#include <unistd.h>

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
