#include "connectors/delta/log.h"

#include "connectors/delta/json.h"
#include "connectors/delta/stats_parsed.h"
#include "core/base/memory.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"

#include <stdlib.h>

#define VERSION_DIGITS 20
#define PART_DIGITS 10
#define FILE_KINDS (1U << DELTA_ADD | 1U << DELTA_REMOVE)
#define MAX_JSON_SIZE ((size_t)512 << 20)
#define MAX_HINT_SIZE ((size_t)64 << 20)

/* Actions take a few times the memory of their text. */
static size_t commit_part_bytes(void) { return budget_share(32, MAX_JSON_SIZE); }

static bool take_text(const char **at, const char *text) {
    bool there = strncmp(*at, text, strlen(text)) == 0;
    if (there) *at += strlen(text);
    return there;
}

static bool take_number(const char **at, size_t digits, int64_t *number) {
    bool there = strspn(*at, "0123456789") == digits && int64_parse((struct str){*at, digits}, number);
    if (there) *at += digits;
    return there;
}

static bool ends_checkpoint_name(const char *at, struct delta_log_file *file) {
    if (strcmp(at, "parquet") == 0) return true;
    if (strspn(at, HEX_DIGITS "-") == UUID_TEXT_LENGTH)
        return strcmp(at + UUID_TEXT_LENGTH, ".parquet") == 0 || strcmp(at + UUID_TEXT_LENGTH, ".json") == 0;
    return take_number(&at, PART_DIGITS, &file->part) && take_text(&at, ".") &&
           take_number(&at, PART_DIGITS, &file->parts) && strcmp(at, ".parquet") == 0;
}

struct lister {
    struct arena *arena;
    struct delta_listing *listing;
};

bool delta_log_file_parse(const struct storage_entry *entry, struct delta_log_file *file) {
    *file = (struct delta_log_file){entry->name, 0, entry->size, entry->modified_us, DELTA_LOG_OTHER, 1, 1};
    const char *at = entry->name;
    if (!take_text(&at, DELTA_LOG_FOLDER "/") || !take_number(&at, VERSION_DIGITS, &file->version) ||
        !take_text(&at, ".") || file->version == INT64_MAX)
        return false;
    /* A writer that died may have left an empty checkpoint. */
    if (strcmp(at, "json") == 0)
        file->kind = DELTA_LOG_COMMIT;
    else if (entry->size && take_text(&at, "checkpoint.") && ends_checkpoint_name(at, file))
        file->kind = DELTA_LOG_CHECKPOINT;
    return true;
}

static bool note_file(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    const struct lister *lister = context;
    struct delta_log_file file;
    if (!delta_log_file_parse(entry, &file)) return true;
    file.name = arena_strdup(lister->arena, entry->name);
    ARENA_PUSH(lister->arena, lister->listing->files, lister->listing->count, file);
    return true;
}

static int compare_files(const void *a, const void *b) {
    const struct delta_log_file *left = a, *right = b;
    if (left->version != right->version) return left->version < right->version ? -1 : 1;
    if (left->kind != right->kind) return left->kind < right->kind ? -1 : 1;
    if (left->parts != right->parts) return left->parts > right->parts ? -1 : 1;
    return strcmp(left->name, right->name);
}

bool delta_log_list(struct storage *storage, int64_t first_version, struct arena *arena, struct delta_listing *listing,
                    struct error *err) {
    *listing = (struct delta_listing){0};
    struct lister lister = {arena, listing};
    const char *after = arena_printf(arena, DELTA_LOG_FOLDER "/%020" PRId64, MAX(first_version, 0));
    if (!storage_list(storage, &(struct storage_listing){DELTA_LOG_FOLDER, after, false, note_file, &lister}, err))
        return false;
    if (listing->count) qsort(listing->files, listing->count, sizeof *listing->files, compare_files);
    return true;
}

static bool starts_whole_checkpoint(const struct delta_log_file *first, size_t files_left) {
    if (first->parts < 1 || (uint64_t)first->parts > files_left) return false;
    for (int64_t i = 0; i < first->parts; i++)
        if (first[i].kind != DELTA_LOG_CHECKPOINT || first[i].version != first->version ||
            first[i].parts != first->parts || first[i].part != i + 1)
            return false;
    return true;
}

const struct delta_log_file *delta_listing_checkpoint(struct delta_listing listing, int64_t version) {
    for (size_t i = listing.count; i-- > 0;)
        if (listing.files[i].version <= version && starts_whole_checkpoint(&listing.files[i], listing.count - i))
            return &listing.files[i];
    return NULL;
}

bool delta_log_hint(struct storage *storage, int64_t *version, struct error *err) {
    AUTO_BUFFER struct buffer text = {0};
    bool found;
    *version = -1;
    if (!storage_get(storage, DELTA_LAST_CHECKPOINT, MAX_HINT_SIZE, &text, &found, err)) return err->kind == ERR_FATAL;
    AUTO_ARENA struct arena *arena = arena_new();
    struct str hint;
    if (json_parse(arena, buffer_str(&text), &hint)) *version = json_member_count(arena, hint, "version");
    return true;
}

static bool fail_as_damaged(const struct storage *storage, const char *name, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, name);
    return error_prefix(err, "the table's log is damaged: %s", path);
}

static bool read_json_file(struct storage *storage, const char *name, size_t limit, struct delta_actions *out,
                           bool *found, struct error *err) {
    AUTO_BUFFER struct buffer text = {0};
    if (!storage_get(storage, name, limit, &text, found, err)) return false;
    if (!*found) return true;
    /* A power loss can leave another writer's commit empty. Skipping it would lose rows without a sign. */
    if (!text.length)
        error_set(err, ERR_FATAL, "it is empty");
    else if (delta_actions_from_json(buffer_str(&text), out, err))
        return true;
    return fail_as_damaged(storage, name, err);
}

bool delta_commit_read(struct storage *storage, int64_t version, struct arena *arena, struct delta_commit *commit,
                       bool *found, struct error *err) {
    struct delta_actions actions = {arena};
    bool read =
        read_json_file(storage, arena_printf(arena, DELTA_COMMIT_NAME, version), MAX_JSON_SIZE, &actions, found, err);
    *commit = (struct delta_commit){version, actions.items, actions.count};
    return read;
}

static bool visit_backwards(const struct delta_actions *actions, delta_visitor *visit, void *context,
                            struct error *err) {
    for (size_t i = actions->count; i-- > 0;)
        if (!visit(context, &actions->items[i], err)) return false;
    return true;
}

/* Some whole lines that end at byte `end`, in `arena`. */
static bool read_lines_before(struct storage_file *file, int64_t end, struct arena *arena, struct str *lines,
                              struct error *err) {
    for (size_t wanted = commit_part_bytes();; wanted *= 2) {
        size_t length = MIN(wanted, (size_t)end);
        arena_reset(arena);
        char *text = arena_alloc(arena, length);
        if (!storage_read_at(file, text, length, end - (int64_t)length, err)) return false;
        const char *newline = memchr(text, '\n', length - 1), *start = length == (size_t)end ? text
                                                                       : newline             ? newline + 1
                                                                                             : NULL;
        if (start) {
            *lines = (struct str){start, length - (size_t)(start - text)};
            return true;
        }
    }
}

static void close_file(struct storage_file **file) { storage_file_close(*file); }

static bool visit_in_parts(struct storage *storage, const char *name, int64_t size, delta_visitor *visit, void *context,
                           struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    CLEANUP(close_file) struct storage_file *file = storage_file_open(storage, name, size, err);
    if (!file) return false;
    for (int64_t end = size; end > 0;) {
        struct str lines;
        struct delta_actions actions = {arena};
        if (!storage_keep_going(storage, err) || !read_lines_before(file, end, arena, &lines, err)) return false;
        end -= (int64_t)lines.length;
        if (!delta_actions_from_json(lines, &actions, err)) {
            error_prefix(err, "after byte %" PRId64, end);
            return fail_as_damaged(storage, name, err);
        }
        if (!visit_backwards(&actions, visit, context, err)) return false;
    }
    return true;
}

bool delta_commit_visit(struct storage *storage, int64_t version, delta_visitor *visit, void *context, bool *found,
                        struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *name = arena_printf(arena, DELTA_COMMIT_NAME, version);
    struct delta_actions actions = {arena};
    if (!storage_keep_going(storage, err)) return false;
    if (read_json_file(storage, name, commit_part_bytes(), &actions, found, err))
        return visit_backwards(&actions, visit, context, err);
    /* Its size is asked only now, since most commits are small, and in an object store that costs a request. */
    struct storage_entry entry;
    struct error ignored;
    if (err->kind != ERR_FATAL || !storage_stat(storage, name, &entry, found, &ignored) || !*found ||
        (size_t)entry.size <= commit_part_bytes())
        return false;
    if ((size_t)entry.size <= MAX_JSON_SIZE) return visit_in_parts(storage, name, entry.size, visit, context, err);
    AUTO_FREE char *path = storage_path(storage, name);
    return error_set(err, ERR_FATAL, "%s is larger than the limit of %zu bytes", path, MAX_JSON_SIZE);
}

const struct delta_action *delta_commit_find(const struct delta_commit *commit, enum delta_action_kind kind) {
    for (size_t i = 0; i < commit->count; i++)
        if (commit->actions[i].kind == kind) return &commit->actions[i];
    return NULL;
}

static int64_t time_member_us(struct str object, const char *name, struct arena *arena) {
    int64_t ms = json_member_count(arena, object, name);
    return ms >= 0 && ms < INT64_MAX / US_PER_MS ? ms * US_PER_MS : -1;
}

struct delta_commit_info delta_commit_info(const struct delta_commit *commit, struct arena *arena) {
    static const char *const counts[] = {"numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"};
    const struct delta_action *action = delta_commit_find(commit, DELTA_COMMIT_INFO);
    struct str json = {0};
    if (action) json_parse(arena, str_of(action->commit_info), &json);
    struct delta_commit_info info = {action && json_is(json, JSON_OBJECT) ? action->commit_info : NULL,
                                     json_member_text(arena, json, "operation"),
                                     json_member_text(arena, json, "engineInfo"),

                                     time_member_us(json, "inCommitTimestamp", arena)};
    info.is_empty_merge = info.operation && strcmp(info.operation, "MERGE") == 0;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const char *count = json_member_text(arena, json_member(arena, json, "operationMetrics"), counts[i]);
        info.is_empty_merge &= count && strcmp(count, "0") == 0;
    }
    return info;
}

static bool keep_info(void *list, const struct delta_action *action, struct error *err) {
    (void)err;
    if (action->kind == DELTA_COMMIT_INFO) delta_actions_add(list, action);
    return true;
}

bool delta_commit_time(struct storage *storage, int64_t version, const struct delta_commit *commit_if_read,
                       int64_t *time_us, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_actions infos = {arena};
    bool found;
    if (!commit_if_read && !delta_commit_visit(storage, version, keep_info, &infos, &found, err)) return false;
    const struct delta_commit commit = {version, infos.items, infos.count};
    *time_us = delta_commit_info(commit_if_read ? commit_if_read : &commit, arena).in_commit_time_us;
    if (*time_us >= 0) return true;
    const char *name = arena_printf(arena, DELTA_COMMIT_NAME, version);
    struct storage_entry entry;
    if (!storage_stat(storage, name, &entry, &found, err)) return false;
    if (!found) {
        AUTO_FREE char *path = storage_path(storage, name);
        return error_set(err, ERR_FATAL, "the time of version %" PRId64 " is unknown, because %s is gone", version,
                         path);
    }
    *time_us = floor_div(entry.modified_us, US_PER_MS) * US_PER_MS;
    return true;
}

struct checkpoint_reader {
    struct storage *storage;
    unsigned kinds;
    delta_visitor *visit;
    void *context;
    bool visit_failed;
    struct arena *arena;
    struct lake_file *sidecars;
    size_t sidecar_count;
};

static bool pass_on(void *context, const struct delta_action *action, struct error *err) {
    struct checkpoint_reader *reader = context;
    if (!(reader->kinds & 1U << action->kind)) return true;
    if (action->kind == DELTA_SIDECAR && reader->kinds & FILE_KINDS)
        ARENA_PUSH(reader->arena, reader->sidecars, reader->sidecar_count, lake_file_copy(reader->arena, action->file));
    else
        reader->visit_failed = !reader->visit(reader->context, action, err);
    return !reader->visit_failed;
}

static bool read_rows(struct checkpoint_reader *reader, const struct stored_parquet *file, struct error *err) {
    struct parquet_reader *parquet = file->reader;
    CLEANUP(stats_parsed_close) struct stats_parsed stats = {file};
    bool needed[DELTA_SIDECAR + 1];
    for (size_t kind = 0; kind < COUNT_OF(needed); kind++) needed[kind] = reader->kinds >> kind & 1;
    if (!parquet_select(parquet, delta_action_schema(reader->arena, DELTA_SIDECAR), needed, err)) return false;
    AUTO_ARENA struct arena *arena = arena_new();
    for (struct parquet_row_range stretch = {0}; parquet_next_part(&stretch) || parquet_claim(parquet, &stretch);
         arena_reset(arena)) {
        struct parquet_rows rows;
        if (!storage_keep_going(reader->storage, err) ||
            !parquet_decode_part(parquet, &stretch, arena, NULL, &rows, err))
            return false;
        for (uint32_t row = 0; rows.failures && row < stretch.rows; row++)
            if (rows.failures[row]) return error_set(err, ERR_DATA, "%s", rows.failures[row]);
        if (delta_actions_from_rows(rows.batch, stretch.first_row, &stats, arena, pass_on, reader, err)) continue;
        if (!reader->visit_failed) err->kind = ERR_DATA;
        return false;
    }
    return true;
}

static bool fail_as_replaced(struct storage *storage, const char *name, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, name);
    return error_set(err, ERR_TRANSIENT, "%s was cleaned up or written again while it was being read", path);
}

static bool read_parquet_part(struct checkpoint_reader *reader, const char *name, int64_t size, struct error *err) {
    CLEANUP(stored_parquet_close) struct stored_parquet parquet;
    if (stored_parquet_fetch(&parquet, reader->storage, name, size, err) && stored_parquet_start(&parquet, err) &&
        read_rows(reader, &parquet, err))
        return true;
    return !reader->visit_failed && stored_parquet_blame(&parquet, err);
}

static bool read_json_part(struct checkpoint_reader *reader, const char *name, struct error *err) {
    struct delta_actions part = {reader->arena};
    bool found;
    if (!read_json_file(reader->storage, name, MAX_JSON_SIZE, &part, &found, err)) return false;
    if (!found) return fail_as_replaced(reader->storage, name, err);
    for (size_t i = 0; i < part.count; i++)
        if (!pass_on(reader, &part.items[i], err)) return false;
    return true;
}

static bool read_parts(struct checkpoint_reader *reader, const struct delta_log_file *first, struct error *err) {
    for (const struct delta_log_file *part = first; part < first + first->parts; part++) {
        bool is_json = strcmp(strrchr(part->name, '.'), ".json") == 0;
        if (!(is_json ? read_json_part(reader, part->name, err)
                      : read_parquet_part(reader, part->name, part->size, err)))
            return false;
    }
    reader->kinds &= FILE_KINDS;
    for (size_t i = 0; i < reader->sidecar_count; i++) {
        const char *name = lake_path_decode(reader->arena, reader->sidecars[i].path);
        if (!strchr(name, '/')) name = arena_printf(reader->arena, DELTA_SIDECAR_FOLDER "/%s", name);
        if (!read_parquet_part(reader, name, reader->sidecars[i].size, err)) return false;
    }
    return true;
}

bool delta_checkpoint_read(struct storage *storage, const struct delta_log_file *first_part, unsigned kinds,
                           delta_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    kinds &= ((1U << DELTA_CDC) - 1) | 1U << DELTA_SIDECAR;
    if (kinds & FILE_KINDS) kinds |= 1U << DELTA_SIDECAR;
    struct checkpoint_reader reader = {storage, kinds, visit, context, .arena = arena};
    if (read_parts(&reader, first_part, err)) return true;
    if (reader.visit_failed || err->kind != ERR_DATA) return false;

    struct storage_entry entry;
    bool found;
    if (!storage_stat(storage, first_part->name, &entry, &found, err)) return false;
    if (!found || entry.size != first_part->size) return fail_as_replaced(storage, first_part->name, err);
    err->kind = ERR_FATAL;
    return error_prefix(
        err, "the table's log has a damaged checkpoint (if the commits before it are still there, delete it)");
}
