#include "daemon/service/sandbox.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* How the C library and SQLite report a read-only mount. */
static const char *const symptoms[] = {"Read-only file system", "readonly database", "unable to open database file"};

void sandbox_unit(struct buffer *out) {
    const char *main_pid = getenv("SYSTEMD_EXEC_PID");
    if (!main_pid || strtol(main_pid, NULL, 10) != getpid()) return;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    for (char line[1024]; groups && !out->length && fgets(line, sizeof line, groups);) {
        const char *name = path_name(line);
        if (strstr(name, ".service\n")) buffer_append(out, name, strlen(name) - 1);
    }
    if (groups) (void)fclose(groups);
    if (!out->length) buffer_append_text(out, "weir.service");
}

/* Cuts `path` down to the deepest folder that exists. Returns the length that it had before the last cut. */
static size_t cut_to_existing_folder(char *path, struct stat *status) {
    size_t longer = strlen(path);
    while (!(stat(path, status) == 0 && S_ISDIR(status->st_mode)) && path[1]) {
        longer = strlen(path);
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
    return longer;
}

static void append_unit_word(struct buffer *out, struct str path) {
    bool quoted = false;
    for (size_t i = 0; i < path.length; i++) quoted |= strchr(" '\"\\", path.data[i]) != NULL;
    if (quoted) buffer_append_char(out, '"');
    for (size_t i = 0; i < path.length; i++) {
        if (strchr("\"\\%", path.data[i])) buffer_append_char(out, path.data[i] == '%' ? '%' : '\\');
        buffer_append_char(out, path.data[i]);
    }
    if (quoted) buffer_append_char(out, '"');
}

static bool advise_on(const char *unit, const char *start, bool is_new_folder, struct buffer *out) {
    AUTO_FREE char *path = mem_strdup(start);
    char *end = strstr(path, ": ");
    if (end) *end = '\0';
    struct stat status = {0};
    struct statvfs mount;
    size_t longer = cut_to_existing_folder(path, &status);
    if (statvfs(path, &mount) != 0 || !(mount.f_flag & ST_RDONLY)) return false;

    /* To create /srv/lake, advise that folder and not /srv, in which the service's user could not write anyway. */
    bool is_ours = status.st_uid == geteuid() && path[1];
    struct str folder = {start, is_new_folder && !is_ours ? longer : strlen(path)};
    buffer_append_text(out, "; the service's sandbox does not let it write there: ");
    if (folder.length > strlen(path))
        buffer_printf(out, "make the folder %.*s and give it to the service's user, ", STR_ARGS(folder));
    buffer_printf(out, "run `systemctl edit %s`, add the lines `[Service]` and `ReadWritePaths=", unit);
    append_unit_word(out, folder);
    buffer_append_text(out, "`, and restart the service");
    return true;
}

void sandbox_advise(const char *unit, struct buffer *out) {
    AUTO_FREE char *message = mem_strdup(buffer_text(out));
    const char *symptom = NULL;
    for (size_t i = 0; *unit && !symptom && i < COUNT_OF(symptoms); i++) symptom = strstr(message, symptoms[i]);
    /* The path that could not be written is the last one before the symptom. */
    for (const char *at = symptom; at && at > message; at--)
        if (*at == '/' && strchr(" '\"", at[-1]) &&
            advise_on(unit, at, strstr(message, "cannot create folder") != NULL, out))
            return;
}
