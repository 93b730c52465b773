#include "daemon/cli/cases/inputs.h"

#include "config/node_edit.h"
#include "connectors/common/storage/storage.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/text/ddl.h"
#include "core/text/suggest.h"
#include "daemon/cli/cases/rows.h"
#include "engine/description.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* A source or a table of the pipeline. */
struct feed {
    const char *name;
    const char *folder; /* Under the scratch folder, when it reads `files`. */
    struct replay_batch replay_batch;
    bool is_table, takes_rows, takes_records, lacks_schema;
};

static struct feed *find_feed(const struct case_inputs *inputs, const char *name) {
    for (size_t i = 0; i < inputs->feed_count; i++)
        if (strcmp(inputs->feeds[i]->name, name) == 0) return inputs->feeds[i];
    return NULL;
}

static bool any_run_gives(const struct case_inputs *inputs, const char *kind, const char *name) {
    for (size_t i = 0; i < inputs->runs->count; i++)
        if (node_get(node_get(inputs->runs->entries[i].value, kind), name)) return true;
    return false;
}

/* Where a path of the pipeline's or the case's is in the scratch folder. `..` does not lead out of it. */
static const char *in_scratch(const struct case_inputs *inputs, const char *path) {
    struct arena *arena = inputs->trial.arena;
    return arena_printf(arena, "%s/files%s", inputs->trial.folder,
                        config_path(arena_printf(arena, "/%s", path), NULL, arena));
}

/* Its `path` in the scratch folder, if some run has a file there. */
static const char *folder_with_files(const struct case_inputs *inputs, const struct node *source, bool *is_a_file) {
    const struct node *path = node_get(source, "path");
    if (!option_is(source, "type", "files") || !path || !path->scalar.text) return NULL;
    const char *folder = in_scratch(inputs, path->scalar.text);
    for (size_t i = 0; i < inputs->runs->count; i++) {
        const struct node *files = node_get(inputs->runs->entries[i].value, "files");
        for (size_t j = 0; files && files->kind == NODE_MAP && j < files->count; j++) {
            const char *file = in_scratch(inputs, files->entries[j].key->scalar.text);
            *is_a_file = strcmp(file, folder) == 0;
            if (path_within(folder, file)) return folder;
        }
    }
    return NULL;
}

static const struct node *edit_source(struct stand_ins *self, const char *name, const struct node *source,
                                      bool is_table, struct arena *arena) {
    struct case_inputs *inputs = (struct case_inputs *)self;
    struct feed *feed = ARENA_NEW(inputs->trial.arena, struct feed);
    *feed = (struct feed){.name = arena_strdup(inputs->trial.arena, name),
                          .is_table = is_table,
                          .takes_rows = any_run_gives(inputs, "rows", name),
                          .takes_records = any_run_gives(inputs, "records", name)};
    ARENA_PUSH(inputs->trial.arena, inputs->feeds, inputs->feed_count, feed);
    bool is_a_file = false;
    if (!feed->takes_rows && !feed->takes_records) feed->folder = folder_with_files(inputs, source, &is_a_file);
    if (!feed->folder) return source;

    struct error ignored; /* Writing a file there reports it. */
    if (!is_a_file) fs_make_folders(feed->folder, 0700, &ignored);
    static const char *const dropped[] = {"after_read", "queue", "discovery", "include_existing", "endpoint", "region"};
    for (size_t i = 0; i < COUNT_OF(dropped); i++) source = node_with(arena, source, dropped[i], NULL);
    return node_with_text(arena, source, "path", feed->folder);
}

static const struct node *edit(struct stand_ins *self, const struct node *root, struct arena *arena) {
    const struct case_inputs *inputs = (struct case_inputs *)self;
    return trial_edit(inputs->pipeline ? inputs->pipeline : root, arena);
}

static struct source *bind_source(struct stand_ins *self, const struct source_type *type,
                                  const struct connector_binding *binding) {
    const struct case_inputs *inputs = (struct case_inputs *)self;
    struct feed *feed = find_feed(inputs, binding->name);
    ASSERT(feed);
    if (feed->takes_records && !type->open_replay) {
        diagnose(binding->diagnostics, binding->node->pos, "'%s' decodes no records; in the case, give it `rows`",
                 feed->name);
        return NULL;
    }
    if (feed->folder || (feed->is_table && !feed->takes_rows)) return type->bind(binding);
    if (feed->takes_records) {
        struct source *real = type->bind(binding);
        return real ? replay_source_bind(binding, real, &feed->replay_batch) : NULL;
    }
    /* The inferred schema is the stand-in's, in an encoding that the real source would not understand. */
    struct connector_binding uninferred = *binding;
    uninferred.inferred_schema = STR("");
    const struct source *real = type->bind(&uninferred);
    if (!real) return NULL;
    const struct node *declared = node_get(inputs->schemas, feed->name);
    struct snippet schema = declared ? declared->scalar : (struct snippet){0};
    if (!declared && real->schema && !real->samples) schema = snippet_of(ddl_schema_text(binding->arena, real->schema));
    struct source *source = inline_rows_bind(binding, schema, &feed->replay_batch);
    if (source) source->adds_metadata = real->adds_metadata;
    if (source) source->is_placeholder = real->is_placeholder;
    feed->lacks_schema = source && source->samples;
    return source;
}

void case_inputs_attach(struct case_inputs *inputs) {
    inputs->trial.stand_ins.edit = edit;
    inputs->trial.stand_ins.edit_source = edit_source;
    inputs->trial.stand_ins.bind_source = bind_source;
}

const char *case_inputs_without_schema(const struct case_inputs *inputs) {
    for (size_t i = 0; i < inputs->feed_count; i++)
        if (inputs->feeds[i]->lacks_schema) return inputs->feeds[i]->name;
    return NULL;
}

/* Each file is too old for `settle` to delay it, and newer than the one before it. */
static bool write_file(struct case_inputs *inputs, const char *path, const struct node *text, struct error *err) {
    if (!text->scalar.text)
        return error_at(err, text->pos, "this must be text, not %s; start it with |", node_kind_name(text));
    AUTO_FREE char *folder = path_folder(path);
    if (!fs_make_folders(folder, 0700, err) || !fs_remove(path, err)) return false;
    AUTO_CLOSE int fd = fs_create(path, 0600, err);
    if (fd < 0 || !fs_write(fd, text->scalar.text, strlen(text->scalar.text), path, err)) return false;
    struct timespec time = {.tv_sec = (clock_wall_us() - US_PER_DAY) / US_PER_SECOND + ++inputs->files_written};
    return futimens(fd, (struct timespec[]){time, time}) == 0 || error_system(err, errno, "cannot date %s", path);
}

static bool give_files(struct case_inputs *inputs, const struct node *files, struct error *err) {
    for (size_t i = 0; files && i < files->count; i++) {
        const struct node *key = files->entries[i].key;
        const char *path = in_scratch(inputs, key->scalar.text);
        bool is_read = false;
        for (size_t j = 0; j < inputs->feed_count; j++)
            is_read |= inputs->feeds[j]->folder && path_within(inputs->feeds[j]->folder, path);
        if (!is_read)
            return error_at(err, key->pos,
                            "nothing reads this file; start its name with the `path` of a files source or table that "
                            "gets no `rows` or `records`");
        if (!write_file(inputs, path, files->entries[i].value, err)) return false;
    }
    return true;
}

static struct feed *feed_named(const struct case_inputs *inputs, const struct node *key, struct error *err) {
    struct feed *feed = find_feed(inputs, key->scalar.text);
    if (feed && feed->takes_records && (feed->takes_rows || feed->is_table)) {
        error_at(err, key->pos, "'%s' cannot take `records`%s", feed->name,
                 feed->is_table ? ", since it is a table; give it `rows` or `files`" : " and `rows` in one case");
        return NULL;
    }
    if (feed) return feed;
    struct suggestion suggestion = {.wanted = key->scalar.text};
    for (size_t i = 0; i < inputs->feed_count; i++) suggestion_offer(&suggestion, inputs->feeds[i]->name);
    error_at(err, key->pos, "the pipeline has no source or table '%s'%s", key->scalar.text,
             suggestion_hint(&suggestion));
    return NULL;
}

static bool give_rows(struct case_inputs *inputs, const struct node_entry *entry, struct error *err) {
    struct arena *arena = inputs->trial.arena;
    struct feed *feed = feed_named(inputs, entry->key, err);
    struct rows rows = {0};
    if (!feed || !rows_from_node(entry->value, arena, &rows, err)) return false;
    feed->replay_batch = (struct replay_batch){ARENA_ARRAY(arena, struct replay_item, rows.count + 1), rows.count};
    for (size_t i = 0; i < rows.count; i++)
        feed->replay_batch.items[i] =
            (struct replay_item){.file = feed->name, .position = (int64_t)i + 1, .record = rows.items[i]};
    return true;
}

static bool give_records(struct case_inputs *inputs, const struct node_entry *entry, struct error *err) {
    struct arena *arena = inputs->trial.arena;
    struct feed *feed = feed_named(inputs, entry->key, err);
    if (!feed) return false;
    feed->replay_batch = (struct replay_batch){ARENA_NEW(arena, struct replay_item), 1};
    feed->replay_batch.items->file =
        arena_printf(arena, "%s/records/%zu", inputs->trial.folder, (size_t)inputs->files_written + 1);
    return write_file(inputs, feed->replay_batch.items->file, entry->value, err);
}

bool case_inputs_give(struct case_inputs *inputs, const struct node *run, struct error *err) {
    const struct node *rows = node_get(run, "rows"), *records = node_get(run, "records");
    for (size_t i = 0; rows && i < rows->count; i++)
        if (!give_rows(inputs, &rows->entries[i], err)) return false;
    for (size_t i = 0; records && i < records->count; i++)
        if (!give_records(inputs, &records->entries[i], err)) return false;
    return give_files(inputs, node_get(run, "files"), err);
}
