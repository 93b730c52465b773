#include "engine/rescue/rescued_json.h"

#include "core/json/json_read.h"
#include "core/json/json_write.h"

void rescued_append_key(struct buffer *out, struct str name) {
    buffer_append_char(out, out->length ? ',' : '{');
    json_append_string(out, name);
    buffer_append_char(out, ':');
}

struct members {
    struct member {
        struct str key, value;
    } * items;
    size_t count;
};

static struct member *find(const struct members *members, struct str key) {
    for (size_t i = 0; i < members->count; i++)
        if (str_equal(members->items[i].key, key)) return &members->items[i];
    return NULL;
}

static struct str join(struct arena *arena, struct str first, struct str second) {
    struct members members = {0};
    struct member member;
    while (json_next(arena, &first, &member.key, &member.value))
        ARENA_PUSH(arena, members.items, members.count, member);
    while (json_next(arena, &second, &member.key, &member.value)) {
        struct member *same = find(&members, member.key);
        if (same && json_kind_of(same->value) == JSON_OBJECT && json_kind_of(member.value) == JSON_OBJECT) {
            same->value = join(arena, same->value, member.value);
            continue;
        }
        while (find(&members, member.key)) member.key = str_of(arena_printf(arena, "%.*s_", STR_ARGS(member.key)));
        ARENA_PUSH(arena, members.items, members.count, member);
    }
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < members.count; i++) {
        rescued_append_key(&out, members.items[i].key);
        buffer_append(&out, members.items[i].value.data, members.items[i].value.length);
    }
    buffer_append_text(&out, members.count ? "}" : "{}");
    return str_of(buffer_text(&out));
}

struct str rescued_json_add(struct arena *arena, struct str existing, struct str added) {
    struct str object;
    if (!existing.length) return join(arena, STR("{}"), added);
    if (json_parse(arena, existing, &object) && json_kind_of(object) == JSON_OBJECT) return join(arena, object, added);
    struct buffer text = {.arena = arena};
    json_append_string(&text, existing);
    return join(arena, str_of(arena_printf(arena, "{\"\":%s}", buffer_text(&text))), added);
}
