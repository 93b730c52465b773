/* Conditional writes, which create an object only if there is none. */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/memory.h"
#include "core/os/clock.h"

#include <inttypes.h>
#include <stdio.h>

#define ONLY_IF_NEW "if-none-match: *"

struct s3_tag s3_tag_new(void) {
    struct s3_tag tag;
    (void)snprintf(tag.header, sizeof tag.header, S3_TAG_HEADER ": %016" PRIx64, random_u64());
    return tag;
}

bool s3_has_tag(const struct aws_answer *answer, const struct s3_tag *tag) {
    return str_equal(http_header(&answer->http, S3_TAG_HEADER), str_of(tag->header + strlen(S3_TAG_HEADER ": ")));
}

/*
 * The object that is in the way may be from an earlier attempt, even when there seems to have been only one: libcurl
 * and proxies repeat a request by themselves when a connection breaks.
 */
bool s3_put_new(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err) {
    struct s3 *s3 = (struct s3 *)storage;
    struct s3_tag tag = s3_tag_new();
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    struct aws_request put = {"PUT", .headers = (const char *[]){ONLY_IF_NEW, tag.header, NULL}, .body = contents};
    *created = s3_send(s3, "write", name, put, &answer, err);
    if (*created || !aws_refused_with(&answer, 412)) return *created;
    if (!s3_send(s3, "read", name, (struct aws_request){"GET", .answer_limit = contents.length + 1}, &answer, err)) {
        if (s3_is_absent(&answer)) err->kind = ERR_TRANSIENT;
        return false;
    }
    /* For a store that keeps no metadata, the contents have to tell. */
    *created = http_header(&answer.http, S3_TAG_HEADER).length ? s3_has_tag(&answer, &tag)
                                                               : str_equal(buffer_str(&answer.http.body), contents);
    return true;
}

bool s3_check_exclusive(struct storage *storage, struct error *err) {
    struct s3 *s3 = (struct s3 *)storage;
    AUTO_FREE char *name = mem_printf(".weir-%016" PRIx64 ".tmp", random_u64());
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    struct aws_request put = {"PUT", .headers = (const char *[]){ONLY_IF_NEW, NULL}, .body = STR("probe\n")};
    int accepted = 0;
    while (accepted < 2 && s3_send(s3, "write", name, put, &answer, err)) accepted++;
    bool is_exclusive = aws_refused_with(&answer, 412);
    struct error ignored; /* A writer need not be allowed to delete. */
    if (accepted || is_exclusive) storage_remove(storage, name, &ignored);
    if (accepted < 2 && !aws_refused_with(&answer, 501)) return is_exclusive;
    return error_set(err, ERR_FATAL,
                     "%s %s If-None-Match, so two writers of %s could overwrite each other's commits; upgrade the "
                     "store to a release with conditional writes, or write elsewhere",
                     s3->endpoint.origin, accepted == 2 ? "ignores" : "does not implement", storage->root);
}
