/* Storage under a prefix of an S3 bucket: the backend's table, and the calls that are one plain request. */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/text/number_text.h"

bool s3_send(struct s3 *s3, const char *verb, const char *name, struct aws_request request, struct aws_answer *answer,
             struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_FREE char *url = storage_path(&s3->base, name);
    struct str bucket;
    const char *key;
    answer->refused = false;
    if (!s3_url_split(url, &bucket, &key) || !*key)
        return error_set(err, ERR_FATAL, "%s is no object in the store of %s", url, s3->base.root);
    struct s3_address address = s3_address_of(&s3->endpoint, bucket, key, arena);
    request.origin = address.origin;
    request.path = address.path;
    if (!request.stopping && !request.last_try_us) request.stopping = s3->base.stopping;
    bool succeeded = aws_send(s3->service, &request, answer, err);
    if (succeeded || strcmp(answer->code, "NoSuchKey") == 0) s3->bucket_exists = true;
    return succeeded || error_prefix(err, "cannot %s %s", verb, url);
}

bool s3_is_absent(const struct aws_answer *answer) {
    return aws_refused_with(answer, 404) && strcmp(answer->code, "NoSuchKey") == 0;
}

uint64_t s3_version_of(struct str etag) {
    const char *quote = etag.length ? memchr(etag.data, '"', etag.length) : NULL, *end = etag.data + etag.length;
    if (quote && end - quote >= 2) etag = (struct str){quote + 1, (size_t)(end - quote - 2)};
    return etag.length ? hash_bytes(etag) : 0;
}

static bool s3_stat(struct storage *storage, const char *name, struct storage_entry *entry, bool *found,
                    struct error *err) {
    struct s3 *s3 = (struct s3 *)storage;
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    if (!*s3->prefix && (!*name || strcmp(name, storage->root) == 0)) return true; /* A bucket is no object. */
    if (!s3_send(s3, "look at", name, (struct aws_request){"HEAD"}, &answer, err)) {
        if (aws_refused_with(&answer, 404) && s3->bucket_exists) return true;
        if (!answer.refused) return false;
        /* Only the answer to a GET has a body, which says why. */
        if (!s3_send(s3, "look at", name, (struct aws_request){"GET", .answer_limit = 1}, &answer, err))
            return s3_is_absent(&answer);
    }
    *entry = (struct storage_entry){.modified_us = http_header_time_us(&answer.http, "Last-Modified"),
                                    .version = s3_version_of(http_header(&answer.http, "ETag"))};
    *found = int64_parse(http_header(&answer.http, "Content-Length"), &entry->size) && entry->size >= 0;
    return *found || error_set(err, ERR_TRANSIENT, "%s gave no size for %s", s3->endpoint.origin, name);
}

static bool s3_get(struct storage *storage, const char *name, size_t limit, struct buffer *out, bool *found,
                   struct error *err) {
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    struct aws_request request = {"GET", .answer_limit = MAX(limit, 1)};
    if (!s3_send((struct s3 *)storage, "read", name, request, &answer, err)) return s3_is_absent(&answer);
    if (answer.http.cut || answer.http.body.length > limit) {
        AUTO_FREE char *url = storage_path(storage, name);
        return error_set(err, ERR_FATAL, "%s is larger than the limit of %zu bytes", url, limit);
    }
    buffer_append(out, answer.http.body.data, answer.http.body.length);
    *found = true;
    return true;
}

static bool s3_remove(struct storage *storage, const char *name, struct error *err) {
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    return s3_send((struct s3 *)storage, "delete", name, (struct aws_request){"DELETE"}, &answer, err) ||
           s3_is_absent(&answer);
}

static void s3_close(struct storage *storage) {
    struct s3 *s3 = (struct s3 *)storage;
    aws_service_free(s3->service);
    arena_free(s3->arena);
}

static const struct storage_backend s3_backend = {
    .close = s3_close,
    .stat = s3_stat,
    .get = s3_get,
    .list = s3_list,
    .file_open = s3_file_open,
    .file_await = s3_file_await,
    .read_at = s3_read_at,
    .file_close = s3_file_close,
    .put = s3_put,
    .put_new = s3_put_new,
    .check_exclusive = s3_check_exclusive,
    .remove = s3_remove,
    .upload_begin = s3_upload_begin,
    .upload_append = s3_upload_append,
    .upload_finish = s3_upload_finish,
    .upload_free = s3_upload_free,
};

struct storage *s3_open(const struct storage_place *place, const struct cancel *stopping, struct error *err) {
    struct s3 *s3 = mem_alloc(sizeof *s3);
    *s3 = (struct s3){.arena = arena_new()};
    storage_init(&s3->base, &s3_backend, place->root, stopping);
    const char *key;
    ASSERT(s3_url_split(s3->base.root, &s3->bucket, &key));
    s3->prefix = *key ? arena_printf(s3->arena, "%s/", key) : "";
    if (s3_endpoint_find(place->options, s3->arena, &s3->endpoint, err))
        s3->service = aws_service_new("s3", s3->endpoint.region, place->options, err);
    if (s3->service) return &s3->base;
    error_prefix(err, "cannot open %s", place->root);
    storage_close(&s3->base);
    return NULL;
}
