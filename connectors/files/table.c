/*
 * The `files` table. Each plan lists its files, and offers them all again when the listing differs from the one that
 * was loaded and no file in it is still being written. A version that is not whole is refused until the listing
 * changes.
 */
#include "connectors/files/backlog.h"
#include "connectors/files/commit_logs.h"
#include "connectors/files/empty_output.h"
#include "connectors/files/files.h"
#include "connectors/files/folder.h"
#include "connectors/files/folder_keys.h"
#include "connectors/files/line_ends.h"
#include "connectors/files/named_columns.h"
#include "connectors/files/reader.h"
#include "connectors/files/warnings.h"
#include "connectors/files/watch.h"
#include "connectors/files/writers.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <errno.h>
#include <stdlib.h>

/* How often a table that is being written is looked at again. */
#define RETRY_US (50 * US_PER_MS)

struct table_options {
    struct storage_options storage;
    struct folder_options folder;
    struct decoder_options decoder;
    bool allow_empty;
};

static const struct option_def option_defs[] = {
    {.name = "allow_empty",
     .type = OPT_BOOL,
     .offset = offsetof(struct table_options, allow_empty),
     .fallback = "false",
     .doc = "Takes an empty file, or a folder without files, for no rows. Otherwise it counts as a failed export, and "
            "is never joined with, unless a `_SUCCESS` is newer than the file or a `files` sink has yet to write "
            "there."},
    {.name = "Where",
     .type = OPT_GROUP,
     .offset = offsetof(struct table_options, storage),
     .table = storage_option_defs},
    {.name = "Which files",
     .type = OPT_GROUP,
     .offset = offsetof(struct table_options, folder),
     .table = folder_option_defs},
    {.name = "Formats",
     .type = OPT_GROUP,
     .offset = offsetof(struct table_options, decoder),
     .table = table_decoder_option_defs},
    {0},
};

struct files_table {
    struct source base;
    const struct table_options *options;
    struct storage_place place;
    struct folder folder;
    const char *parent; /* The folder that holds `path`. */
    struct path_columns columns;

    struct watch *watch;    /* Only tells which files are closed. NULL when inotify has no room. */
    struct backlog written; /* The files that it saw being written since the table last matched its listing. */
    struct reader reader;
    struct commit_logs logs;
    struct warnings warnings;
    const struct connector_context *context;
    const char *line_ends_key;
    bool loaded, is_one_file;
    uint64_t loaded_version, listed_version; /* A hash of every name and stamp. */
    int64_t listed_since_us;
    struct error problem; /* For `unreadable`. */

    /* These outlast `close`, which follows a read that failed. */
    struct arena *arena; /* The binding's. */
    bool was_just_read;
    struct line_ends line_ends;
    atomic_bool has_refused;
    uint64_t refused_version;
    struct error refusal;
};

struct listing {
    struct walker walker;
    struct files_table *table;
    struct folder folder; /* The table's own, or one that holds only its file. */
    bool uses_logs;       /* Only committed files count. */
    uint64_t version;
    int64_t wait_us;  /* Until every file is old enough. */
    int64_t quiet_us; /* Or until the listing has not changed for this long, whatever the times say. */
};

static struct source *table_bind(const struct connector_binding *binding) {
    const struct table_options *options = binding->options;
    struct files_table *table = ARENA_NEW(binding->arena, struct files_table);
    if (!storage_bind(&table->place, &options->storage, binding->arena, binding->diagnostics)) return NULL;
    const char *root = table->place.root;
    bool valid = folder_bind(&table->folder, root, &options->folder, binding);
    struct decoder *decoder = folder_keys_bind_decoder(binding, &options->decoder, FRAMING_STREAM);
    if (!valid || !decoder) return NULL;
    if (!path_columns_bind(&table->columns, decoder->output, root, &options->folder, false, binding)) return NULL;
    AUTO_FREE char *parent = path_folder(root);
    table->parent = arena_strdup(binding->arena, parent);
    table->base = (struct source){.type = &files_table,
                                  .schema = table->columns.schema,
                                  .identity = arena_printf(binding->arena, "files %s", root),
                                  .wake_fd = -1,
                                  .local_path = table->place.capabilities & STORE_POSIX ? root : NULL};
    decoder_describe_inference(decoder, &table->base);
    table->options = options;
    table->warnings = (struct warnings){.source_name = binding->name, .is_of_table = true};
    table->arena = binding->arena;
    table->line_ends_key = arena_printf(binding->arena, "line ends/%s", binding->name);
    table->reader = (struct reader){.decoder = decoder, .columns = &table->columns, .strict = true};
    return &table->base;
}

static bool table_open(struct source *base, const struct connector_context *context, const bool *needed,
                       struct error *err) {
    struct files_table *table = (struct files_table *)base;
    if (!folder_open(&table->folder, &table->place, context, err)) return false;
    reader_open(&table->reader, table->folder.storage, context, needed);
    table->loaded = table->was_just_read = false;
    table->listed_since_us = 0;
    table->context = context;
    table->warnings.reporter = context->reporter;
    table->logs = (struct commit_logs){&table->folder};
    if (folder_is_posix(&table->folder)) table->watch = watch_new();
    return line_ends_load(&table->line_ends, context->kv, table->line_ends_key, table->arena, err);
}

static bool on_change(void *context, const struct change *change, struct error *err) {
    (void)err;
    struct listing *listing = context;
    struct files_table *table = listing->table;
    if (change->kind == CHANGE_LOST) {
        backlog_free(&table->written);
        watch_clear(table->watch);
    }
    struct stamp stamp;
    if (change->kind != CHANGE_WRITTEN && change->kind != CHANGE_FINISHED) return true;
    if (!folder_find(&listing->folder, change->name, &stamp)) return true;
    struct found_file *file = backlog_find(&table->written, change->name);
    if (!file) file = backlog_add(&table->written, change->name);
    file->stamp = stamp;
    file->finished = change->kind == CHANGE_FINISHED;
    return true;
}

static void on_enter(struct walker *walker, const char *name) {
    const struct listing *listing = (struct listing *)walker;
    AUTO_FREE char *path = folder_path(&listing->folder, name);
    if (listing->table->watch) watch_add(listing->table->watch, path, name);
}

static bool on_file(struct walker *walker, const char *name, struct stamp stamp, struct error *err) {
    struct listing *listing = (struct listing *)walker;
    struct files_table *table = listing->table;
    bool admitted = true;
    if (listing->uses_logs && !commit_logs_admit(&table->logs, name, &admitted, err)) return false;
    if (!admitted) return true;
    AUTO_FREE char *path = folder_path(&listing->folder, name);
    reader_add(&table->reader, path, stamp)->may_be_empty = table->options->allow_empty;
    listing->version += stamp_hash(str_of(name), stamp);

    const struct found_file *file = backlog_find(&table->written, name);
    if (file && file->finished && stamp.size > 0 && stamp_equal(file->stamp, stamp)) return true;
    int64_t quiet_us = table->options->folder.settle_us * (file && !file->finished ? OPEN_WRITER_PATIENCE : 1);
    int64_t wait_us = stamp_wait_us(stamp, quiet_us, clock_wall_us());
    listing->quiet_us = MAX(listing->quiet_us, quiet_us);
    listing->wait_us = MAX(listing->wait_us, wait_us);
    return true;
}

static bool on_skip(struct walker *walker, const char *path, int errno_value, struct error *err) {
    (void)walker;
    /* A table with a file missing would give wrong answers without a sign. */
    return errno_value == 0 || error_system(err, errno_value, "cannot read %s", path);
}

static void on_hidden(struct walker *walker, const char *name) {
    commit_logs_note(&((struct listing *)walker)->table->logs, name);
}

static void on_temporary(struct walker *walker, const char *name, struct stamp stamp) {
    struct files_table *table = ((struct listing *)walker)->table;
    if (is_left_behind(table->context, stamp)) warn_of_temporary(&table->warnings, &table->folder, name);
}

/* A folder with commit logs is walked again once those are read, so that a version has whole batches. */
static bool walk_folder(struct listing *listing, struct error *err) {
    struct files_table *table = listing->table;
    struct listing again = *listing;
    if (!folder_walk(&listing->folder, "", &listing->walker, err) || !commit_logs_refresh(&table->logs, err))
        return false;
    if (!table->logs.count) return true;
    reader_clear(&table->reader);
    *listing = again;
    listing->uses_logs = true;
    listing->walker.hidden = NULL;
    return folder_walk(&listing->folder, "", &listing->walker, err);
}

/* A table of one file watches the folder that holds the file, since a new version may be renamed in. */
static bool list_local(struct listing *listing, bool *exists, struct error *err) {
    struct files_table *table = listing->table;
    const char *root = table->place.root;
    struct stat status;
    *exists = stat(root, &status) == 0;
    if (!*exists) return errno == ENOENT || error_system(err, errno, "cannot read %s", root);
    table->is_one_file = !S_ISDIR(status.st_mode);
    if (table->is_one_file) {
        listing->folder.root = table->parent;
        listing->folder.only_name = path_name(root);
        listing->folder.pattern_count = 0;
    }
    if (table->watch && !watch_read(table->watch, on_change, listing, err)) return false;
    if (!table->is_one_file) return walk_folder(listing, err);
    on_enter(&listing->walker, "");
    struct stamp stamp;
    if (folder_find(&listing->folder, path_name(root), &stamp))
        return on_file(&listing->walker, path_name(root), stamp, err);
    return error_set(err, ERR_FATAL, "%s is not a data file or a folder; correct the table's path", root);
}

/* A path is the key of one object, or else a prefix. What it was the last time is tried first. */
static bool list_objects(struct listing *listing, bool *exists, struct error *err) {
    struct files_table *table = listing->table;
    for (int tries = 0; tries < 2; tries++, table->is_one_file = !table->is_one_file) {
        struct stamp stamp;
        bool found = false;
        if (!(table->is_one_file ? folder_stat(&listing->folder, "", &stamp, &found, err) : walk_folder(listing, err)))
            return false;
        if (found && !on_file(&listing->walker, "", stamp, err)) return false;
        *exists = table->reader.count > 0;
        if (*exists) break;
    }
    return true;
}

static int compare_inputs(const void *a, const void *b) {
    const struct input *left = a, *right = b;
    return file_order(left->stamp, left->path, right->stamp, right->path);
}

/* However long its writer pauses, such a file may lack its end. */
static const struct input *find_open_file(const struct files_table *table) {
    for (size_t i = 0; folder_is_posix(&table->folder) && i < table->reader.count; i++) {
        const struct input *input = &table->reader.inputs[i];
        struct stamp stamp;
        AUTO_CLOSE int fd = input_open(input->path, &stamp);
        if (fd >= 0 && writers_of(fd, input->path) == WRITERS_SOME) return input;
    }
    return NULL;
}

static void await_writer(struct files_table *table, const struct input *input, struct offer *offer) {
    int64_t patience_us = table->options->folder.settle_us * OPEN_WRITER_PATIENCE;
    offer->not_ready = stamp_wait_us(input->stamp, patience_us, clock_wall_us()) > 0;
    offer->retry_us = RETRY_US;
    error_set(&table->problem, ERR_DATA,
              "%s is still open for writing; let the program that has it finish, or close it", input->path);
    if (!offer->not_ready) offer->unreadable = table->problem.message;
}

static const struct input *find_empty_file(const struct files_table *table) {
    for (size_t i = 0; i < table->reader.count; i++)
        if (!table->reader.inputs[i].stamp.size && !table->reader.inputs[i].may_be_empty)
            return &table->reader.inputs[i];
    return NULL;
}

/* Accepts the empty files that are no newer than `_SUCCESS`. A file that was emptied after the export is newer. */
static void accept_empty_parts(const struct listing *listing) {
    struct files_table *table = listing->table;
    if (table->options->allow_empty || !table->reader.count || table->is_one_file) return;
    int64_t finished_ns = folder_finished_ns(&listing->folder);
    for (size_t i = 0; i < table->reader.count; i++)
        table->reader.inputs[i].may_be_empty = table->reader.inputs[i].stamp.modified_ns <= finished_ns;
}

/* Why the listed files, which have stopped changing, cannot be joined with; or NULL. */
static const char *find_problem(struct files_table *table, bool exists) {
    const char *path = table->place.root;
    bool allow_empty = table->options->allow_empty;
    const struct input *empty_file = find_empty_file(table);
    if (table->has_refused && table->refused_version == table->listed_version) return table->refusal.message;
    /* In an object store, a folder without files does not exist. */
    if (!exists && (table->place.capabilities & STORE_FOLDERS || !allow_empty))
        error_set(&table->problem, ERR_DATA, "%s does not exist; create it, or correct the table's path", path);
    else if (!table->reader.count && !allow_empty && !folder_awaits_first_output(path))
        error_set(&table->problem, ERR_DATA, "%s has no files to read; " EMPTY_TABLE_ADVICE, path);
    else if (empty_file)
        error_set(&table->problem, ERR_DATA, "%s: it is empty; " EMPTY_TABLE_ADVICE, empty_file->path);
    else
        return NULL;
    return table->problem.message;
}

static void offer_listing(struct files_table *table, struct offer *offer) {
    offer->has_data = true;
    table->has_refused = false;
    if (table->reader.count) qsort(table->reader.inputs, table->reader.count, sizeof(struct input), compare_inputs);
    line_ends_attach(&table->line_ends, &table->reader);
    named_columns_attach(&table->reader);
}

/* Call it at the next plan or save. Until then, another table of the same join may still undo this version. */
static void keep_line_ends(struct files_table *table) {
    if (table->was_just_read) line_ends_keep(&table->line_ends, &table->reader, table->arena);
    table->was_just_read = false;
}

static bool table_plan(struct source *base, struct offer *offer, struct error *err) {
    struct files_table *table = (struct files_table *)base;
    keep_line_ends(table);
    reader_clear(&table->reader);
    struct listing listing = {.walker = {on_enter, on_file, on_skip, on_hidden, on_temporary}, table, table->folder};
    bool exists;
    if (!(folder_is_posix(&table->folder) ? list_local : list_objects)(&listing, &exists, err)) return false;
    listing.version += exists;
    /* Between the removal of the old files and the arrival of the new ones, there are none. */
    if (table->loaded && table->reader.count == 0)
        listing.wait_us = listing.quiet_us = table->options->folder.settle_us;

    int64_t now_us = clock_steady_us();
    if (!table->listed_since_us || listing.version != table->listed_version) table->listed_since_us = now_us;
    table->listed_version = listing.version;
    int64_t wait_us = MIN(listing.wait_us, table->listed_since_us + listing.quiet_us - now_us);
    const struct input *open_file;
    if (table->loaded && listing.version == table->loaded_version) {
        backlog_free(&table->written);
    } else if (wait_us > 0) {
        offer->not_ready = true;
        offer->retry_us = MIN(wait_us, RETRY_US);
    } else if ((open_file = find_open_file(table))) {
        await_writer(table, open_file, offer);
    } else {
        accept_empty_parts(&listing);
        offer->unreadable = find_problem(table, exists);
        if (!offer->unreadable) offer_listing(table, offer);
    }
    return true;
}

static enum claim table_claim(struct source *base, struct piece *piece, void **work) {
    struct files_table *table = (struct files_table *)base;
    enum claim claim = reader_claim(&table->reader, piece, work);
    if (claim == CLAIM_END) {
        table->loaded = table->was_just_read = true;
        table->loaded_version = table->listed_version;
    }
    return claim;
}

/* The same bytes would fail again. */
static bool refuse_version(struct files_table *table, const struct error *err) {
    if (err->kind == ERR_DATA && !atomic_exchange(&table->has_refused, true)) {
        table->refused_version = table->listed_version;
        table->refusal = *err;
    }
    return false;
}

static bool table_read(struct source *base, struct piece *piece, void *work) {
    struct files_table *table = (struct files_table *)base;
    return reader_read(&table->reader, piece, work) || refuse_version(table, piece->err);
}

static bool table_review(struct source *base, bool good, struct error *err) {
    struct files_table *table = (struct files_table *)base;
    /* A missing column is the likeliest reason why a key is null, so its message goes first. */
    return (named_columns_check(&table->reader, base->is_key, err) && good) || refuse_version(table, err);
}

static bool table_save(struct source *base, struct error *err) {
    struct files_table *table = (struct files_table *)base;
    keep_line_ends(table);
    return line_ends_save(&table->line_ends, table->context->kv, table->line_ends_key, err);
}

static bool table_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    (void)offer;
    return folder_keys_infer(&((struct files_table *)base)->reader, base->samples, inferred, err);
}

static void table_close(struct source *base) {
    struct files_table *table = (struct files_table *)base;
    reader_clear(&table->reader);
    backlog_free(&table->written);
    commit_logs_close(&table->logs);
    watch_free(table->watch);
    table->watch = NULL;
    folder_close(&table->folder);
}

const struct source_type files_table = {
    .name = "files",
    .doc = "The rows of a file, or of all the files in a folder, local or in an object store. It is loaded again when "
           "they change.",
    .options = option_defs,
    .options_size = sizeof(struct table_options),
    .lag_unit = "files",
    .bind = table_bind,
    .open = table_open,
    .plan = table_plan,
    .claim = table_claim,
    .read = table_read,
    .infer = table_infer,
    .review = table_review,
    .save = table_save,
    .close = table_close,
};
