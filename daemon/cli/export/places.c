/* Folders and buckets, as Hadoop names them. */
#include "config/path.h"
#include "connectors/common/storage/store.h"
#include "daemon/cli/export/job.h"

static const char *path_literal(struct job *job, const char *scheme, const char *rest, bool is_pattern) {
    struct buffer url = {.arena = job->arena};
    buffer_append_text(&url, scheme);
    for (; *rest; rest++) buffer_printf(&url, "%s%c", is_pattern && strchr("*?[]{}\\", *rest) ? "\\" : "", *rest);
    return py_string(job, buffer_text(&url));
}

struct place place_of(struct job *job, const struct bound_options *options, bool is_pattern) {
    const struct node *map = options->node, *node = node_get(map, "path");
    const char *path = plain_text(job, node), *rest;
    const struct store_type *store = store_of_url(path, &rest);
    const struct hadoop_store *hadoop = store ? store->hadoop : NULL;
    struct treatment *treatments = ARENA_ARRAY(job->arena, struct treatment, map->count + 1), *next = treatments;
    for (size_t i = 0; i < map->count; i++) {
        /* A local folder ignores the options of object stores. Hadoop's store has to have a row for each. */
        const char *name = map->entries[i].key->scalar.text;
        const struct hadoop_option *row = hadoop ? hadoop->options : &(struct hadoop_option){0};
        while (row->name && strcmp(row->name, name) != 0) row++;
        struct option_set all = {storage_option_defs, ARENA_NEW(job->arena, struct storage_options)};
        if (row->name || map->entries[i].value == node || (!hadoop && options_find(&all, 1, name, &(const void *){0})))
            *next++ = (struct treatment){name, row->note};
    }
    if (!hadoop && path_has_scheme(path))
        diagnose(job->diagnostics, node->pos,
                 "a %.*s: path cannot be exported: the job has no Hadoop file system for it; keep the files in another "
                 "store, or in a folder",
                 (int)strcspn(path, ":"), path);
    /* Without a scheme, a cluster would look in its own file system. */
    if (!hadoop)
        return (struct place){path_literal(job, "file://", config_path(path, node->pos.file, job->arena), is_pattern),
                              NULL, treatments};

    need_package(job, hadoop->package);
    struct text_list settings = {0};
    for (const struct hadoop_option *row = hadoop->options; row->name; row++)
        if (row->setting) words_add_pair(job, &settings, row->setting, option_value(job, map, row->name));
    /* `path` is the first member of the parsed storage_options. */
    const char *implied = hadoop->implied_switch ? hadoop->implied_switch(option_parsed(options, "path")) : NULL;
    if (implied) words_add_pair(job, &settings, implied, "\"true\"");
    return (struct place){path_literal(job, hadoop->scheme, rest, is_pattern),
                          settings.count ? py_dict(job, settings) : NULL, treatments};
}
