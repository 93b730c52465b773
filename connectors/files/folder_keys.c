#include "connectors/files/folder_keys.h"

#include "core/text/ddl.h"
#include "core/text/utf8.h"
#include "core/time/time_text.h"

/* So many always fit a BIGINT. */
#define MAX_DIGITS 18

struct decoder *folder_keys_bind_decoder(const struct connector_binding *binding, const struct decoder_options *options,
                                         enum framing framing) {
    struct connector_binding own = *binding;
    if (own.inferred_schema.length) own.inferred_schema = str_of(own.inferred_schema.data);
    return decoder_bind(&own, options, framing);
}

const char *folder_keys_inferred(const struct connector_binding *binding) {
    struct str inferred = binding->inferred_schema;
    const char *end = inferred.length ? memchr(inferred.data, '\0', inferred.length) : NULL;
    return end && !node_get(binding->node, "schema") ? end + 1 : NULL;
}

/* The type that leaves the value as it is written. A NUL follows it. */
static enum type_id type_for(struct str value) {
    const char *digits = value.data + (value.data[0] == '-');
    size_t count = strspn(digits, "0123456789");
    int64_t days;
    if (count && count <= MAX_DIGITS && !digits[count] && (*digits != '0' || value.length == 1)) return TYPE_BIGINT;
    bool is_date = value.length == strlen("2026-03-01") && count == 4 && value.data[7] == '-';
    return is_date && date_parse(value, &days) ? TYPE_DATE : TYPE_STRING;
}

struct keys {
    struct arena *arena;
    struct field *fields;
    size_t count;
};

static void add_folder(struct keys *keys, struct str key, struct str value) {
    if (!utf8_is_valid(key) || !key.data[0]) return;
    size_t at = 0;
    while (at < keys->count && !name_equal(keys->fields[at].name, key.data)) at++;
    if (at == keys->count)
        ARENA_PUSH(keys->arena, keys->fields, keys->count, (struct field){key.data, type_of(TYPE_VOID)});
    if (!value.data) return;
    enum type_id known = keys->fields[at].type->id, found = type_for(value);
    keys->fields[at].type = type_of(known == TYPE_VOID || known == found ? found : TYPE_STRING);
}

static const char *infer(const struct reader *reader, struct arena *arena) {
    struct keys keys = {.arena = arena};
    for (size_t i = 0; i < reader->count; i++)
        for (struct path_key at = {0}; path_next_key(reader->columns, reader->inputs[i].path, arena, &at);)
            add_folder(&keys, at.key, at.value);
    for (size_t i = 0; i < keys.count; i++)
        if (keys.fields[i].type->id == TYPE_VOID) keys.fields[i].type = type_of(TYPE_STRING);
    return keys.count ? ddl_schema_text(arena, type_struct(arena, keys.fields, keys.count)) : NULL;
}

bool folder_keys_infer(const struct reader *reader, bool samples, struct buffer *inferred, struct error *err) {
    if (!decoder_infer(reader->decoder, inferred, err)) return false;
    if (!inferred->length) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *keys = samples ? infer(reader, arena) : reader->columns->inferred_ddl;
    if (!keys) return true;
    buffer_append_char(inferred, '\0');
    buffer_append_text(inferred, keys);
    return true;
}
