#include "connectors/files/folder.h"

#include "connectors/files/commit_logs.h"
#include "connectors/files/temporary_names.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fnmatch.h>

#define MAX_PATTERNS 256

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

bool folder_open(struct folder *folder, const struct storage_place *place, const struct connector_context *context,
                 struct error *err) {
    static const char *const suffixes[COUNT_OF(folder->checkpoint_files)] = {"", "-wal", "-shm"};
    folder->checkpoint_path = context->checkpoint_path;
    AUTO_FREE char *parent = path_folder(context->checkpoint_path);
    folder->checkpoint_folder = id_at(parent);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = mem_printf("%s%s", context->checkpoint_path, suffixes[i]);
        folder->checkpoint_files[i] = id_at(path);
    }
    folder->storage = storage_open(place, context->stopping, err);
    return folder->storage;
}

void folder_close(struct folder *folder) {
    storage_close(folder->storage);
    folder->storage = NULL;
}

char *folder_path(const struct folder *folder, const char *name) {
    if (*name == '/' && *folder->root == '/') return mem_strdup(name);
    return mem_printf("%s%s%s", folder->root, *name && strcmp(folder->root, "/") != 0 ? "/" : "", name);
}

static bool matches(const char *pattern, const char *text) { return fnmatch(pattern, text, FNM_PATHNAME) == 0; }

/* Spark's rule, and the lock file that Office keeps beside an open document. */
bool folder_hides(const char *base) {
    const char *ending = strrchr(base, '.');
    return base[0] == '.' || (base[0] == '_' && !strchr(base, '=')) || text_starts_with(base, "~$") ||
           (ending && strcmp(ending, "._COPYING_") == 0);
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
    return folder_is_posix(folder) && id_equal(id_at(parent), folder->checkpoint_folder);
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

/* Whether it is skipped as an unfinished upload: it has such a name, and no pattern of the glob asks for those. */
static bool is_unfinished_upload(const struct folder *folder, const char *name) {
    if (folder->only_name || folder->shows_temporary || !is_temporary_name(path_name(name))) return false;
    for (size_t i = 0; i < folder->pattern_count; i++) {
        const char *pattern = folder->patterns[i];
        if (matches_name(pattern, name) && pattern[strlen(pattern) - 1] != '*') return false;
    }
    return true;
}

/* The checkpoint may be in the folder under any name, through a link. */
static bool is_checkpoint(const struct folder *folder, const struct storage_entry *entry) {
    for (size_t i = 0; entry->device && i < COUNT_OF(folder->checkpoint_files); i++)
        if (id_equal(folder->checkpoint_files[i], (struct file_id){entry->device, entry->version})) return true;
    return false;
}

bool folder_may_enter(const struct folder *folder, const char *name) {
    const char *base = path_name(name);
    return !folder_hides(base) && !folder->only_name && (folder->recursive || (*base != '=' && strchr(base, '=')));
}

bool folder_reaches(const struct folder *folder, struct str subfolder) {
    AUTO_FREE char *parts = mem_printf("%.*s", STR_ARGS(subfolder));
    for (char *rest = parts, *part; (part = strsep(&rest, "/"));)
        if (!folder_may_enter(folder, part)) return false;
    return true;
}

bool folder_includes(const struct folder *folder, const char *name) {
    const char *base = path_name(name);
    return *base && !folder_hides(base) && folder_matches(folder, name) && !is_unfinished_upload(folder, name) &&
           (base == name || folder_reaches(folder, (struct str){name, (size_t)(base - 1 - name)}));
}

bool folder_enters(const struct folder *folder, const char *name) {
    return folder_may_enter(folder, name) && is_visible(folder, name);
}

bool folder_stat(const struct folder *folder, const char *name, struct stamp *stamp, bool *found, struct error *err) {
    AUTO_FREE char *path = folder_path(folder, name);
    struct storage_entry entry;
    if (!storage_stat(folder->storage, path, &entry, found, err)) return false;
    *found = *found && !is_checkpoint(folder, &entry);
    if (*found) *stamp = stamp_of_entry(&entry);
    return true;
}

bool folder_find(const struct folder *folder, const char *name, struct stamp *stamp) {
    struct error ignored;
    bool found;
    return is_visible(folder, name) && folder_matches(folder, name) && !is_unfinished_upload(folder, name) &&
           folder_stat(folder, name, stamp, &found, &ignored) && found;
}

const char *folder_root_error(const struct folder *folder, int errno_value, struct error *problem) {
    if (errno_value == ENOENT)
        error_set(problem, ERR_FATAL, "the folder %s does not exist; make it, mount it, or correct `path`",
                  folder->root);
    else
        error_system(problem, errno_value, "cannot read %s", folder->root);
    return problem->message;
}

/* The context of the store's listing. */
struct walk {
    const struct folder *folder;
    struct walker *walker;
};

static bool wants(void *context, const char *name, bool is_file) {
    const struct walk *walk = context;
    if (!is_visible(walk->folder, name)) {
        if (walk->walker->hidden) walk->walker->hidden(walk->walker, name);
        return false;
    }
    if (!is_file || folder_matches(walk->folder, name)) return true;
    walk->walker->unmatched++;
    return false;
}

static bool skips(void *context, const char *name, int errno_value, struct error *err) {
    const struct walk *walk = context;
    AUTO_FREE char *path = folder_path(walk->folder, name);
    return walk->walker->skip(walk->walker, path, errno_value, err);
}

static bool enters(void *context, const char *name) {
    const struct walk *walk = context;
    struct error ignored; /* A subfolder that is left out is no failure. */
    if (!folder_may_enter(walk->folder, name)) {
        skips(context, name, 0, &ignored);
        return false;
    }
    walk->walker->enter(walk->walker, name);
    return true;
}

static bool visit(void *context, const struct storage_entry *entry, struct error *err) {
    const struct walk *walk = context;
    struct walker *walker = walk->walker;
    if (is_checkpoint(walk->folder, entry)) return true;
    struct stamp stamp = stamp_of_entry(entry);
    if (!is_unfinished_upload(walk->folder, entry->name)) return walker->file(walker, entry->name, stamp, err);
    if (walker->temporary) walker->temporary(walker, entry->name, stamp);
    return true;
}

static struct storage_listing listing_of(struct walk *walk, const char *name) {
    return (struct storage_listing){name, NULL, true, visit, walk, wants, enters, skips};
}

bool folder_walk_step(const struct folder *folder, struct walker *walker, struct storage_cursor *cursor,
                      struct error *err) {
    struct walk walk = {folder, walker};
    struct storage_listing listing = listing_of(&walk, "");
    if (!cursor->state) walker->enter(walker, "");
    return storage_list_page(folder->storage, &listing, cursor, err);
}

bool folder_walk(const struct folder *folder, const char *name, struct walker *walker, struct error *err) {
    struct walk walk = {folder, walker};
    struct storage_listing listing = listing_of(&walk, name);
    walker->enter(walker, name);
    return storage_list(folder->storage, &listing, err);
}
