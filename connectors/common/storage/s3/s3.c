/* Storage under a prefix of an S3 bucket: the store's table, and the calls that are one plain request. */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/text/number_text.h"

#include <inttypes.h>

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
    if (!request.stopping && !request.single_attempt_us) request.stopping = s3->base.stopping;
    bool succeeded = aws_send(&s3->service, &request, answer, err);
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

static enum storage_access access_after_failure(const struct aws_answer *answer, const struct error *err) {
    if (aws_refused_with(answer, 416)) return STORAGE_REPLACED;
    if (s3_is_absent(answer)) return STORAGE_GONE;
    bool only_this_object =
        answer->refused && err->kind == ERR_FATAL &&
        (strcmp(answer->code, "AccessDenied") == 0 || strcmp(answer->code, "InvalidObjectState") == 0 ||
         strcmp(answer->code, "InvalidRequest") == 0 || text_starts_with(answer->code, "KMS."));
    return only_this_object ? STORAGE_REFUSED : STORAGE_FAILED;
}

static enum storage_access s3_read_range(struct storage *storage, struct storage_range *range, struct error *err) {
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    AUTO_FREE char *header =
        mem_printf("range: bytes=%" PRId64 "-%" PRId64, range->start, range->start + range->length - 1);
    struct aws_request request = {"GET", .headers = (const char *[]){header, NULL},
                                  .answer_limit = (size_t)range->length, .stopping = range->cancel};
    buffer_reserve(&answer.http.body, (size_t)range->length);
    if (!s3_send((struct s3 *)storage, "read", range->url, request, &answer, err))
        return access_after_failure(&answer, err);
    if (answer.http.status != 206 && range->start > 0) {
        error_set(err, ERR_FATAL, "cannot read %s: the store ignores the Range header", range->url);
        return STORAGE_FAILED;
    }
    range->version = s3_version_of(http_header(&answer.http, "ETag"));
    range->bytes = answer.http.body;
    answer.http.body = (struct buffer){0};
    return STORAGE_READABLE;
}

static bool s3_open(struct storage *storage, const struct storage_options *options, struct error *err) {
    struct s3 *s3 = (struct s3 *)storage;
    const char *key = "";
    (void)s3_url_split(storage->root, &s3->bucket, &key); /* s3_root_of has accepted it. */
    s3->prefix = *key ? arena_printf(storage->arena, "%s/", key) : "";
    return s3_endpoint_find(options, storage->arena, &s3->endpoint, err) &&
           aws_service_open(&s3->service, "s3", s3->endpoint.region, options, err);
}

static void s3_close(struct storage *storage) { aws_service_close(&((struct s3 *)storage)->service); }

const struct store_type s3_store = {
    .size = sizeof(struct s3),
    .capabilities = STORE_REMOTE | STORE_WHOLE_FILES | STORE_SECOND_TIMES,
    .schemes = (const char *const[]){"s3://", "s3a://", "s3n://", NULL},
    .flags = s3_flags,
    .queue = &sqs_queue,
    .hadoop = &s3_hadoop,
    .root_of = s3_root_of,
    .check_options = s3_check_options,
    .open = s3_open,
    .close = s3_close,
    .stat = s3_stat,
    .get = s3_get,
    .list = s3_list,
    .file_open = ranged_file_open,
    .file_await = ranged_file_await,
    .read_at = ranged_file_read_at,
    .file_close = ranged_file_close,
    .put_new = s3_put_new,
    .check_exclusive = s3_check_exclusive,
    .remove = s3_remove,
    .upload_begin = s3_upload_begin,
    .upload_append = s3_upload_append,
    .upload_finish = s3_upload_finish,
    .upload_free = s3_upload_free,
    .read_range = s3_read_range,
};
