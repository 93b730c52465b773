#include "daemon/cli/replay_input.h"

#include "core/base/hash.h"
#include "core/os/fs.h"
#include "core/text/base64.h"
#include "core/text/byte_order_mark.h"
#include "daemon/cli/control_client.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#define LARGEST_FILE ((size_t)1 << 30)

struct reading {
    struct replay_input *input;
    json_t *files, *fingerprints, *in_file; /* Sets: the files read, what was added, what the current file has had. */
    const char *path;
    int64_t line; /* Where the current row starts. */
    struct error *err;
};

/* `place` tells it from the same bytes elsewhere. replay_source.c describes the form. */
static const char *fingerprint_of(const struct replay_input *input, const char *step, const char *place,
                                  struct str bytes) {
    return arena_printf(input->arena, "%016" PRIx64 "%016" PRIx64 "%s%s",
                        hash_bytes(str_of(arena_printf(input->arena, "%s %s", input->source, place))),
                        hash_bytes(bytes), step ? " " : "", step ? step : "");
}

/* False when it is there already. */
static bool add_to_set(json_t *set, const char *member) {
    return !json_object_get(set, member) && json_object_set_new_nocheck(set, member, json_null()) == 0;
}

static struct replay_group *group_of(struct replay_input *input, const char *step) {
    for (size_t i = 1; i < input->group_count; i++)
        if (strcmp(input->groups[i].step, step) == 0) return &input->groups[i];
    ARENA_PUSH(input->arena, input->groups, input->group_count,
               (struct replay_group){arena_strdup(input->arena, step), {.once = input->once}});
    return &input->groups[input->group_count - 1];
}

static void add_item(struct reading *reading, struct replay_batch *replay_batch, struct replay_item item,
                     const char *fingerprint) {
    struct arena *arena = reading->input->arena;
    size_t count = replay_batch->count;
    ARENA_PUSH(arena, replay_batch->fingerprints, count, fingerprint);
    ARENA_PUSH(arena, replay_batch->items, replay_batch->count, item);
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool is(const json_t *object, const char *key, const char *text) {
    return strcmp(json_text(object, key), text) == 0;
}

static bool refuse_row(const struct reading *reading, const char *why) {
    return error_set(reading->err, ERR_DATA, "%s line %" PRId64 ": %s; nothing was replayed", reading->path,
                     reading->line, why);
}

static bool take_record(const struct reading *reading, const json_t *row, struct str *record) {
    struct arena *arena = reading->input->arena;
    const json_t *value = json_object_get(row, "record");
    if (!json_is_string(value)) return refuse_row(reading, "`record` must stay a string, with its quotes escaped");
    struct str text = {json_string_value(value), json_string_length(value)};
    char *start = arena_alloc(arena, text.length + 2);
    const char *end =
        is(row, "record_format", "base64") ? base64_decode(start, text) : bytes_put(start, text.data, text.length);
    *record = (struct str){start, end ? (size_t)(end - start) : 0};
    return end || refuse_row(reading, "`record` is not base64; to give it as text, change `record_format` too");
}

static bool add_reject(struct reading *reading, const json_t *row) {
    struct replay_input *input = reading->input;
    struct arena *arena = input->arena;
    const json_t *origin = json_object_get(row, "origin");
    if (!text_at(row, "reason") || !text_at(row, "pipeline"))
        return refuse_row(reading, "this is no row of `rejects`, though others in the file are; keep all its columns, "
                                   "or put bare records in a file of their own");
    size_t *left_out = is(row, "reason", "late")                                           ? &input->late
                       : !text_at(row, "record_format") || is(row, "record_format", "row") ? &input->without_record
                       : !is(row, "pipeline", input->pipeline) || !is(origin, "source", input->source) ? &input->foreign
                       : is(row, "record_format", "cut")                                               ? &input->cut
                                                                                                       : NULL;
    if (left_out) {
        ++*left_out;
        return true;
    }
    const char *topic = text_at(origin, "topic"), *file = text_at(origin, "file");
    struct replay_item item = {.file = arena_strdup(arena, file ? file : reading->path),
                               .topic = topic ? arena_strdup(arena, topic) : NULL,
                               .partition = (int32_t)json_count(origin, "partition"),
                               .position = json_count(origin, topic ? "offset" : "line")};
    if (!take_record(reading, row, &item.record)) return false;
    /* A step may reject many rows of a record. The source rejects it once, so its repeats are records on one line. */
    const char *step = text_at(row, "step");
    bool at_source = !step || (strcmp(step, input->source) == 0 && !is(row, "reason", "sink"));
    struct replay_group *group = at_source ? input->groups : group_of(input, step);
    const char *fingerprint;
    bool is_repeat;
    int repeat = 0;
    do {
        const char *place = arena_printf(arena, "%" PRId64 " %" PRId64 " %d %d %s", json_count(row, "batch_id"),
                                         item.position, item.partition, repeat++, topic ? topic : item.file);
        fingerprint = fingerprint_of(input, group->step, place, item.record);
        is_repeat = !add_to_set(reading->in_file, fingerprint);
    } while (is_repeat && at_source && !topic);
    group->further_rows += is_repeat;
    if (add_to_set(reading->fingerprints, fingerprint)) add_item(reading, &group->replay_batch, item, fingerprint);
    return true;
}

static void skip(struct reading *reading, struct str *text, size_t length) {
    for (size_t i = 0; i < length; i++) reading->line += text->data[i] == '\n';
    *text = (struct str){text->data + length, text->length - length};
}

static bool add_rejects(struct reading *reading, struct str text) {
    for (reading->line = 1; text.length;) {
        if (isspace((unsigned char)*text.data)) {
            skip(reading, &text, 1);
            continue;
        }
        json_error_t problem;
        json_auto_t *row = json_loadb(text.data, text.length, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &problem);
        if (!row)
            return refuse_row(reading, arena_printf(reading->input->arena,
                                                    "this row of `rejects` is no longer JSON (%s); inside `record`, "
                                                    "write each quote as \\\"",
                                                    problem.text));
        if (!add_reject(reading, row)) return false;
        skip(reading, &text, (size_t)problem.position);
    }
    return true;
}

static bool holds(struct str text, struct str part) {
    return text.length && memmem(text.data, text.length, part.data, part.length);
}

static bool add_file(struct reading *reading, const char *path) {
    struct replay_input *input = reading->input;
    const char *whole_path = config_path(path, NULL, input->arena);
    if (!add_to_set(reading->files, whole_path)) return true;
    json_object_clear(reading->in_file);
    AUTO_BUFFER struct buffer contents = {0};
    if (!fs_read_file(path, LARGEST_FILE, &contents, reading->err)) return false;
    struct str text = without_byte_order_mark(buffer_str(&contents));
    reading->path = path;
    if (holds(text, STR("\"record_format\"")) && holds(text, STR("\"reason\""))) return add_rejects(reading, text);
    if (!text.length) return true;
    bool at_source = !input->step || strcmp(input->step, input->source) == 0;
    struct replay_group *group = at_source ? input->groups : group_of(input, input->step);
    const char *fingerprint = fingerprint_of(input, group->step, "", text);
    group->has_files = true;
    if (add_to_set(reading->fingerprints, fingerprint) || !input->once)
        add_item(reading, &group->replay_batch, (struct replay_item){.file = whole_path}, fingerprint);
    else
        group->replay_batch.repeated++;
    return true;
}

static bool add_path(struct reading *reading, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return error_system(reading->err, errno, "cannot read %s", path);
    if (S_ISREG(status.st_mode)) return add_file(reading, path);
    if (!S_ISDIR(status.st_mode))
        return error_set(reading->err, ERR_FATAL, "%s is no regular file; save the records in one", path);
    const char **inside = folder_list(path, true, reading->input->arena);
    if (!inside) return error_system(reading->err, errno, "cannot read %s", path);
    while (*inside && add_path(reading, *inside)) inside++;
    return !*inside;
}

bool replay_input_read(struct replay_input *input, char *const *paths, size_t count, struct error *err) {
    json_auto_t *files = json_object();
    json_auto_t *fingerprints = json_object();
    json_auto_t *in_file = json_object();
    struct reading reading = {
        .input = input, .files = files, .fingerprints = fingerprints, .in_file = in_file, .err = err};
    ARENA_PUSH(input->arena, input->groups, input->group_count,
               (struct replay_group){.replay_batch.once = input->once});
    for (size_t i = 0; i < count; i++)
        if (!add_path(&reading, paths[i])) return false;
    return true;
}
