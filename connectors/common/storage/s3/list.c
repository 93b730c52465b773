/* ListObjectsV2, page by page. */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/memory.h"
#include "core/text/number_text.h"
#include "core/text/percent.h"
#include "core/time/time_text.h"

static void append_parameter(struct buffer *query, const char *name, const char *value) {
    buffer_printf(query, "%s%s=", query->length ? "&" : "", name);
    percent_encode(query, str_of(value), PERCENT_UNRESERVED);
}

/* In the order that the signature wants. Keys come encoded, since XML cannot hold them all. */
static const char *page_query(const struct s3 *s3, const struct storage_listing *listing, const char *token,
                              struct arena *arena) {
    struct buffer query = {.arena = arena};
    if (token) append_parameter(&query, "continuation-token", token);
    if (!listing->recursive) append_parameter(&query, "delimiter", "/");
    append_parameter(&query, "encoding-type", "url");
    append_parameter(&query, "list-type", "2");
    const char *prefix = arena_printf(arena, "%s%s%s", s3->prefix, listing->folder, *listing->folder ? "/" : "");
    append_parameter(&query, "prefix", prefix);
    const char *after = listing->after ? arena_printf(arena, "%s%s", s3->prefix, listing->after) : "";
    /* MinIO refuses a start outside the prefix. */
    if (!token && *after && text_starts_with(after, prefix)) append_parameter(&query, "start-after", after);
    return buffer_text(&query);
}

static bool visit_object(const struct s3 *s3, const struct storage_listing *listing, const struct xml_element *object,
                         bool encoded, struct arena *arena, struct error *err) {
    const char *key = xml_child_text(object, "Key");
    struct storage_entry entry = {.version = s3_version_of(str_of(xml_child_text(object, "ETag")))};
    const char *decoded = encoded ? s3_key_decode(arena, key) : key;
    if (!decoded || !text_starts_with(decoded, s3->prefix) ||
        !int64_parse(str_of(xml_child_text(object, "Size")), &entry.size) || entry.size < 0 ||
        !timestamp_ntz_parse(str_of(xml_child_text(object, "LastModified")), &entry.modified_us))
        return error_set(err, ERR_FATAL, "cannot list %s: %s gives the key '%.200s' with a bad name, size or time",
                         s3->base.root, s3->endpoint.origin, key);
    /* Some stores list fractions of a second, which HEAD cannot give; the two must agree. */
    entry.modified_us -= floor_mod(entry.modified_us, US_PER_SECOND);
    entry.name = decoded + strlen(s3->prefix);
    bool stands_for_a_folder = !*entry.name || entry.name[strlen(entry.name) - 1] == '/';
    if (stands_for_a_folder || (listing->after && strcmp(entry.name, listing->after) <= 0)) return true;
    return listing->visit(listing->context, &entry, err);
}

bool s3_list(struct storage *storage, const struct storage_listing *listing, struct storage_cursor *cursor,
             struct error *err) {
    struct s3 *s3 = (struct s3 *)storage;
    const char *token = cursor->state;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    struct s3_address address = s3_address_of(&s3->endpoint, s3->bucket, "", arena);
    struct aws_request request = {"GET",
                                  address.origin,
                                  address.path,
                                  page_query(s3, listing, token, arena),
                                  .xml_root = "ListBucketResult",
                                  .stopping = s3->base.stopping};
    if (!aws_send(&s3->service, &request, &answer, err)) {
        AUTO_FREE char *url = storage_path(&s3->base, listing->folder);
        return error_prefix(err, "cannot list %s", url);
    }
    s3->bucket_exists = true;
    bool encoded = strcmp(xml_child_text(answer.xml, "EncodingType"), "url") == 0;
    for (const struct xml_element *child = answer.xml->first_child; child; child = child->next)
        if (strcmp(child->name, "Contents") == 0 && !visit_object(s3, listing, child, encoded, arena, err))
            return false;

    bool more = strcmp(xml_child_text(answer.xml, "IsTruncated"), "true") == 0;
    const char *next = more ? xml_child_text(answer.xml, "NextContinuationToken") : "";
    if (more && (!*next || (token && strcmp(next, token) == 0)))
        return error_set(err, ERR_FATAL, "cannot list all of %s: %s does not page listings as ListObjectsV2 does",
                         s3->base.root, s3->endpoint.origin);
    cursor->state = arena_strdup(cursor->arena, next);
    cursor->is_done = !more;
    return true;
}
