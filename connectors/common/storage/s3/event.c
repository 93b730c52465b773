/* The message that S3 sends when objects change, bare or in the envelope of SNS. */
#include "connectors/common/storage/s3/s3.h"

#include <jansson.h>

static const char *text_of(const json_t *object, const char *member) {
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

/* The URL of the record's object, "" for one that was deleted, or NULL when the record is not S3's. */
static const char *url_in(json_t *record, struct arena *arena) {
    const char *bucket, *key, *kind = text_of(record, "eventName");
    if (json_unpack(record, "{s{s{ss} s{ss}}}", "s3", "bucket", "name", &bucket, "object", "key", &key) != 0)
        return NULL;
    if (strstr(kind, "ObjectRemoved") || strstr(kind, "LifecycleExpiration")) return "";
    key = s3_key_decode(arena, key);
    return key ? arena_printf(arena, "s3://%s/%s", bucket, key) : NULL;
}

bool s3_event_names(const char *message, const char *root, struct buffer *names) {
    json_auto_t *outer = json_loads(message, 0, NULL);
    bool is_wrapped = strcmp(text_of(outer, "Type"), "Notification") == 0;
    json_auto_t *event = is_wrapped ? json_loads(text_of(outer, "Message"), 0, NULL) : json_incref(outer);
    /* S3 sends this one when notifications are set up. */
    if (strcmp(text_of(event, "Event"), "s3:TestEvent") == 0) return true;

    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *records = json_object_get(event, "Records");
    struct buffer found = {.arena = arena};
    for (size_t i = 0; i < json_array_size(records); i++) {
        const char *url = url_in(json_array_get(records, i), arena);
        if (!url) return false;
        const char *name = path_within(root, url);
        if (name && *name) buffer_append(&found, name, strlen(name) + 1);
    }
    if (found.length) buffer_append(names, found.data, found.length);
    return json_is_array(records);
}
