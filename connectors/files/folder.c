#include "connectors/files/folder.h"

#include "connectors/files/commit_logs.h"
#include "connectors/files/objects.h"
#include "connectors/files/temporary_names.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#define MAX_PATTERNS 256
#define ENTRIES_PER_STEP 64

const struct option_def folder_option_defs[] = {
    {.name = "glob",
     .type = OPT_STRING,
     .offset = offsetof(struct folder_options, glob),
     .doc = "Only files whose names match are read: `*`, `?`, `[a-z]` and `{a,b}`. "
            "A pattern with a `/` is matched against the path below the folder, and needs `recursive`. "
            "A temporary name, such as `a.csv.part`, needs a pattern that does not end in `*`."},
    {.name = "recursive",
     .type = OPT_BOOL,
     .offset = offsetof(struct folder_options, recursive),
     .fallback = "false",
     .doc = "Whether every subfolder is read too. Those named `key=value` always are."},
    {.name = "partition_columns",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct folder_options, partition_columns),
     .doc = "More columns, in Spark's DDL, that only `key=value` folders fill: `day DATE, region STRING`. "
            "A folder also fills the column of its name in `schema`."},
    {.name = "settle",
     .type = OPT_DURATION,
     .offset = offsetof(struct folder_options, settle_us),
     .fallback = "1 second",
     .max = US_PER_DAY,
     .doc = "How long a file that is not known to be closed must stay unchanged before it is read. "
            "A source reads no file that it knows to be open for writing."},
    {0},
};

/* Adds a pattern for each choice in braces, which fnmatch does not know. Returns what is wrong, or NULL. */
static const char *add_patterns(struct folder *folder, const char *glob, struct arena *arena) {
    const char *open = NULL, *close = NULL;
    for (const char *at = glob; *at && !close; at++) {
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == '{') {
            open = at;
        } else if (*at == '}' && open) {
            close = at;
        }
    }
    if (open && !close) return "has a '{' without a '}'";
    if (!open) {
        ARENA_PUSH(arena, folder->patterns, folder->pattern_count, glob);
        return folder->pattern_count > MAX_PATTERNS ? "has too many choices in braces" : NULL;
    }
    for (const char *choice = open + 1; choice <= close;) {
        const char *end = choice;
        while (end < close && *end != ',') end += *end == '\\' ? 2 : 1;
        const char *chosen =
            arena_printf(arena, "%.*s%.*s%s", (int)(open - glob), glob, (int)(end - choice), choice, close + 1);
        const char *problem = add_patterns(folder, chosen, arena);
        if (problem) return problem;
        choice = end + 1;
    }
    return NULL;
}

bool folder_bind(struct folder *folder, const char *root, const struct folder_options *options,
                 const struct connector_binding *binding) {
    *folder = (struct folder){.root = root, .recursive = options->recursive, .glob = options->glob};
    folder->keeps_no_trace = node_get(binding->node, "forget_after") != NULL;
    const struct node *path = node_get(binding->node, "path");
    if (path && strchr(path->scalar.text, '*') && !fs_exists(root))
        return diagnose(binding->diagnostics, path->pos,
                        "path takes no wildcards; name the folder here, and put the pattern in 'glob'");
    const char *table = path ? folder_with_log(root, DELTA_LOG_NAME, binding->arena) : NULL;
    if (table) return diagnose(binding->diagnostics, path->pos, "%s " DELTA_TABLE_ADVICE, table);
    if (!options->glob) return true;
    const char *problem = add_patterns(folder, options->glob, binding->arena);
    if (!*options->glob) problem = "matches no file";
    if (strchr(options->glob, '/') && !options->recursive) problem = "names subfolders, so it needs 'recursive: true'";
    return !problem ||
           diagnose(binding->diagnostics, node_pos(binding->node, "glob"), "glob '%s' %s", options->glob, problem);
}

static struct file_id id_at(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (struct file_id){status.st_dev, status.st_ino} : (struct file_id){0};
}

static bool id_equal(struct file_id a, struct file_id b) { return a.device == b.device && a.inode == b.inode; }

void folder_open(struct folder *folder, const struct connector_context *context) {
    static const char *const suffixes[COUNT_OF(folder->checkpoint_files)] = {"", "-wal", "-shm"};
    folder->stopping = context->stopping;
    folder->checkpoint_path = context->checkpoint_path;
    AUTO_FREE char *parent = path_folder(context->checkpoint_path);
    folder->checkpoint_folder = id_at(parent);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = mem_printf("%s%s", context->checkpoint_path, suffixes[i]);
        folder->checkpoint_files[i] = id_at(path);
    }
}

char *folder_path(const struct folder *folder, const char *name) {
    return mem_printf("%s%s%s", folder->root, *name && strcmp(folder->root, "/") != 0 ? "/" : "", name);
}

static bool matches(const char *pattern, const char *text) { return fnmatch(pattern, text, FNM_PATHNAME) == 0; }

/* Spark's rule, and the lock file that Office keeps beside an open document. */
bool folder_hides(const char *base) {
    const struct str copying = STR("._COPYING_");
    size_t length = strlen(base);
    return base[0] == '.' || (base[0] == '_' && !strchr(base, '=')) || strncmp(base, "~$", 2) == 0 ||
           (length >= copying.length && strcmp(base + length - copying.length, copying.data) == 0);
}

/*
 * Closing any descriptor of a database drops SQLite's locks for the whole process, so the checkpoint, what belongs to
 * it and its neighbours are never input.
 */
static bool is_state(const struct folder *folder, const char *name) {
    const char *base = path_name(name), *own = path_name(folder->checkpoint_path);
    size_t length = strlen(own);
    bool named_so = strncmp(base, own, length) == 0 && (base[length] == '\0' || strchr("-.", base[length]));
    if (!named_so && !strstr(base, ".db") && !strstr(base, ".rejects")) return false;
    if (!named_so && !matches("*.db", base) && !matches("*.db[-.]*", base) && !matches("*.rejects", base)) return false;
    AUTO_FREE char *path = folder_path(folder, name);
    AUTO_FREE char *parent = path_folder(path);
    return id_equal(id_at(parent), folder->checkpoint_folder);
}

static bool is_visible(const struct folder *folder, const char *name) {
    return (folder->only_name ? strcmp(name, folder->only_name) == 0 : !folder_hides(path_name(name))) &&
           !is_state(folder, name);
}

static bool matches_name(const char *pattern, const char *name) {
    return matches(pattern, strchr(pattern, '/') ? name : path_name(name));
}

bool folder_matches(const struct folder *folder, const char *name) {
    for (size_t i = 0; i < folder->pattern_count; i++)
        if (matches_name(folder->patterns[i], name)) return true;
    return folder->pattern_count == 0;
}

bool folder_takes_for_temporary(const struct folder *folder, const char *name) {
    if (folder->only_name || folder->shows_temporary || !is_temporary_name(path_name(name))) return false;
    for (size_t i = 0; i < folder->pattern_count; i++) {
        const char *pattern = folder->patterns[i];
        if (matches_name(pattern, name) && pattern[strlen(pattern) - 1] != '*') return false;
    }
    return true;
}

bool walker_visit(struct walker *walker, const struct folder *folder, const char *name, struct stamp stamp,
                  struct error *err) {
    if (!folder_takes_for_temporary(folder, name)) return walker->file(walker, name, stamp, err);
    if (walker->temporary) walker->temporary(walker, name, stamp);
    return true;
}

static bool is_input(const struct folder *folder, const struct stat *status) {
    for (size_t i = 0; i < COUNT_OF(folder->checkpoint_files); i++)
        if (id_equal(folder->checkpoint_files[i], (struct file_id){status->st_dev, status->st_ino})) return false;
    return S_ISREG(status->st_mode);
}

bool folder_may_enter(const struct folder *folder, const char *name) {
    const char *base = path_name(name);
    return !folder_hides(base) && !folder->only_name && (folder->recursive || (*base != '=' && strchr(base, '=')));
}

size_t folder_shut_length(const struct folder *folder, const char *name) {
    AUTO_FREE char *path = mem_strdup(name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (!folder_may_enter(folder, path)) return (size_t)(slash - path) + 1;
    }
    return 0;
}

bool folder_includes(const struct folder *folder, const char *name) {
    return *path_name(name) && !folder_hides(path_name(name)) && folder_matches(folder, name) &&
           !folder_takes_for_temporary(folder, name) && !folder_shut_length(folder, name);
}

bool folder_enters(const struct folder *folder, const char *name) {
    return folder_may_enter(folder, name) && is_visible(folder, name);
}

bool folder_find(const struct folder *folder, const char *name, struct stamp *stamp) {
    if (!is_visible(folder, name) || !folder_matches(folder, name) || folder_takes_for_temporary(folder, name))
        return false;
    AUTO_FREE char *path = folder_path(folder, name);
    struct stat status;
    if (stat(path, &status) != 0 || !is_input(folder, &status)) return false;
    *stamp = stamp_of(&status);
    return true;
}

const char *folder_obstacle(const struct folder *folder, int errno_value, struct error *problem) {
    if (errno_value == ENOENT)
        error_set(problem, ERR_FATAL, "the folder %s does not exist; make it, mount it, or correct `path`",
                  folder->root);
    else
        error_system(problem, errno_value, "cannot read %s", folder->root);
    return problem->message;
}

struct walk {
    const struct folder *folder;
    struct walker *walker;
    struct arena *arena;
    const char **subfolders; /* Every one found so far; they are listed in this order. */
    size_t subfolder_count, entered;
    DIR *listing;        /* Of the folder that was entered last, or NULL. */
    struct buffer child; /* Starts with that folder's name and a slash. */
    size_t prefix_length;
    struct object_walk objects; /* In place of the above. */
};

static bool skip(const struct walk *walk, const char *name, int errno_value, struct error *err) {
    AUTO_FREE char *path = folder_path(walk->folder, name);
    return walk->walker->skip(walk->walker, path, errno_value, err);
}

static bool visit_entry(struct walk *walk, int parent_fd, const struct dirent *entry, const char *name,
                        struct error *err) {
    const struct folder *folder = walk->folder;
    if (!is_visible(folder, name)) {
        if (walk->walker->hidden) walk->walker->hidden(walk->walker, name);
        return true;
    }
    bool wanted = folder_matches(folder, name);
    if (entry->d_type == DT_REG && !wanted) {
        walk->walker->unmatched++;
        return true;
    }
    struct stat status;
    bool found = fstatat(parent_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!found && errno == ENOENT) return true;
    bool is_link = found && S_ISLNK(status.st_mode);
    if (is_link) found = fstatat(parent_fd, entry->d_name, &status, 0) == 0;
    if (!found) {
        int failure = errno;
        return (is_link && !wanted) || skip(walk, name, failure, err);
    }
    walk->walker->unmatched += !wanted && S_ISREG(status.st_mode);
    if (!S_ISDIR(status.st_mode))
        return !wanted || !is_input(folder, &status) ||
               walker_visit(walk->walker, folder, name, stamp_of(&status), err);
    /* A link to a folder could form a loop, or show the same files twice. */
    if (!folder_may_enter(folder, name) || is_link) return skip(walk, name, 0, err);
    ARENA_PUSH(walk->arena, walk->subfolders, walk->subfolder_count, arena_strdup(walk->arena, name));
    return true;
}

struct walk *walk_new(const struct folder *folder, const char *name, struct walker *walker) {
    struct arena *arena = arena_new();
    struct walk *walk = ARENA_NEW(arena, struct walk);
    *walk = (struct walk){.folder = folder, .walker = walker, .arena = arena, .child = {.arena = arena}};
    walk->objects = (struct object_walk){folder, walker, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    ARENA_PUSH(arena, walk->subfolders, walk->subfolder_count, arena_strdup(arena, name));
    return walk;
}

void walk_free(struct walk *walk) {
    if (!walk) return;
    if (walk->listing) closedir(walk->listing);
    arena_free(walk->arena);
}

static bool enter_next(struct walk *walk, struct error *err) {
    const char *name = walk->subfolders[walk->entered++];
    walk->walker->enter(walk->walker, name);
    walk->child.length = 0;
    if (*name) buffer_printf(&walk->child, "%s/", name);
    walk->prefix_length = walk->child.length;
    AUTO_FREE char *path = folder_path(walk->folder, name);
    walk->listing = opendir(path);
    return walk->listing || (errno == ENOENT && *name) || skip(walk, name, errno, err);
}

static bool visit_next(struct walk *walk, struct error *err) {
    errno = 0;
    const struct dirent *entry = readdir(walk->listing);
    if (!entry) {
        int failure = errno;
        closedir(walk->listing);
        walk->listing = NULL;
        return failure == 0 || skip(walk, walk->subfolders[walk->entered - 1], failure, err);
    }
    walk->child.length = walk->prefix_length;
    buffer_append_text(&walk->child, entry->d_name);
    return visit_entry(walk, dirfd(walk->listing), entry, buffer_text(&walk->child), err);
}

bool walk_step(struct walk *walk, bool *done, struct error *err) {
    if (cancel_is_set(walk->folder->stopping)) return error_cancelled(err);
    if (walk->folder->storage) return objects_walk_step(&walk->objects, done, err);
    for (int i = 0; i < ENTRIES_PER_STEP; i++) {
        *done = !walk->listing && walk->entered == walk->subfolder_count;
        if (*done) break;
        if (!(walk->listing ? visit_next(walk, err) : enter_next(walk, err))) return false;
    }
    return true;
}

bool folder_walk(const struct folder *folder, const char *name, struct walker *walker, struct error *err) {
    struct walk *walk = walk_new(folder, name, walker);
    bool good = true;
    for (bool done = false; good && !done;) good = walk_step(walk, &done, err);
    walk_free(walk);
    return good;
}
