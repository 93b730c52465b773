/* The list of formats, and which of them each kind of connector offers. */
#include "connectors/common/formats/format.h"

#include <stdio.h>

static const struct format_type *const formats[] = {
#define FORMAT(type) &(type),
#include "connectors/common/formats/list.def"
    &(const struct format_type){0},
};

const struct type *schema_subset(struct arena *arena, const struct type *schema, const bool *is_kept) {
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++)
        if (!is_kept || is_kept[i]) ARENA_PUSH(arena, fields, count, schema->fields[i]);
    return type_struct(arena, fields, count);
}

struct option_variant formats_to_read_files(size_t index) {
    const struct format_type *format = formats[index];
    return (struct option_variant){format->name, format->read_doc, format->read_options, format->read_options_size,
                                   format};
}

struct option_variant formats_to_read_messages(size_t index) {
    const struct format_type *format = formats[index];
    struct option_variant variant = formats_to_read_files(index);
    if (format->name && !format->records && !format->registry)
        snprintf(variant.refusal, sizeof variant.refusal, "%s is a format of files, not of messages", format->title);
    return variant;
}

/* A key has no options of its own; see decoder_bind_key. */
struct option_variant formats_to_read_keys(size_t index) {
    struct option_variant variant = formats_to_read_messages(index);
    variant.doc = NULL;
    variant.table = NULL;
    return variant;
}

static struct option_variant to_write(const struct format_type *format, bool is_offered) {
    struct option_variant variant = {format->name, format->write_doc, format->write_options, format->write_options_size,
                                     format};
    const char *writer = format->file_writer ? "only a files sink" : format->encode ? "only a kafka sink" : "no sink";
    if (format->name && !is_offered)
        snprintf(variant.refusal, sizeof variant.refusal, "%s writes %s", writer, format->title);
    return variant;
}

static bool writes_lines(const struct format_type *format) { return format->records && format->encode; }

struct option_variant formats_to_write_files(size_t index) {
    return to_write(formats[index], writes_lines(formats[index]) || formats[index]->file_writer);
}

struct option_variant formats_to_write_lines(size_t index) {
    return to_write(formats[index], writes_lines(formats[index]));
}

struct option_variant formats_to_write_messages(size_t index) {
    return to_write(formats[index], formats[index]->encode);
}
