/* Holds json_read_many to what json_read gives for each record alone. */
#pragma once

#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"

/* The first record that the two read differently, or NULL. It adds to `*read` how many both took. */
static inline const char *lockstep_difference(struct arena *scratch, const char *schema, const struct time_zone *zone,
                                              const struct str *records, uint32_t count, size_t *read) {
    struct error err;
    const struct type *type = ddl_parse_schema(snippet_of(schema), scratch, &err);
    struct json_read_options options = {zone};
    struct str *texts = ARENA_ARRAY(scratch, struct str, count);
    for (uint32_t i = 0; i < count; i++)
        texts[i] = (struct str){arena_strndup(scratch, records[i].data, records[i].length), records[i].length};
    struct column *together = column_new(scratch, type, count), *alone = column_new(scratch, type, count);
    json_read_many(json_reader_new(scratch, type, &options), texts, ARENA_ARRAY(scratch, const char *, count), count,
                   together);
    struct json_reader *reader = json_reader_new(scratch, type, &options);
    for (uint32_t i = 0; i < count; i++) {
        json_read(reader, texts[i], alone, i);
        /* It may leave a good record to json_read, but must then leave nothing of it behind. */
        if (!together->valid[i]) column_set_null(alone, i);
        *read += together->valid[i];
        struct buffer shown[2] = {{.arena = scratch}, {.arena = scratch}};
        for (size_t field = 0; field < type->field_count; field++) {
            json_append_value(&shown[0], &together->children[field], i, (struct json_style){0});
            json_append_value(&shown[1], &alone->children[field], i, (struct json_style){0});
        }
        if (together->valid[i] != alone->valid[i] || !str_equal(buffer_str(&shown[0]), buffer_str(&shown[1])))
            return arena_printf(scratch, "%s gives %s, not %s", texts[i].data, buffer_text(&shown[0]),
                                buffer_text(&shown[1]));
    }
    return NULL;
}
