/* What the files of the S3 store share. */
#pragma once

#include "connectors/common/storage/s3/address.h"
#include "connectors/common/storage/s3/aws/service.h"
#include "connectors/common/storage/store.h"

struct s3 {
    struct storage base;
    struct s3_endpoint endpoint;
    struct str bucket;
    const char *prefix; /* The root's key and a slash, or "". */
    struct aws_service service;
    atomic_bool bucket_exists; /* An answer has shown that. */
};

/*
 * Sends a request about the object `name`, filling in its address and, unless it has one, `stopping`. An error starts
 * "cannot <verb> <URL>".
 */
bool s3_send(struct s3 *s3, const char *verb, const char *name, struct aws_request request, struct aws_answer *answer,
             struct error *err);
/* Whether the server said that there is no such object. */
bool s3_is_absent(const struct aws_answer *answer);
/* As `version` in struct storage_entry. */
uint64_t s3_version_of(struct str etag);

/* Each as in struct store_type or struct queue_type. */

extern const struct storage_flag s3_flags[];
extern const struct hadoop_store s3_hadoop;
const char *s3_root_of(const char *path, const struct storage_options *options, struct arena *arena);
const char *s3_check_options(const struct storage_options *storage);

extern const struct queue_type sqs_queue;
bool s3_event_names(const char *message, const char *root, struct buffer *names);

bool s3_list(struct storage *storage, const struct storage_listing *listing, struct storage_cursor *cursor,
             struct error *err);

bool s3_put_new(struct storage *storage, const char *name, struct str contents, bool *created, struct error *err);
bool s3_check_exclusive(struct storage *storage, struct error *err);

struct storage_upload *s3_upload_begin(struct storage *storage, const char *name, enum upload_mode mode);
bool s3_upload_append(struct storage_upload *upload, struct str bytes, struct error *err);
bool s3_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err);
void s3_upload_free(struct storage_upload *base);

/* A write carries a random tag, which tells afterwards whether an attempt whose answer was lost had its effect. */
#define S3_TAG_HEADER "x-amz-meta-weir-write"
struct s3_tag {
    char header[sizeof S3_TAG_HEADER + 18];
};
struct s3_tag s3_tag_new(void);
bool s3_has_tag(const struct aws_answer *answer, const struct s3_tag *tag);
