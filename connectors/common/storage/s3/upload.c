/*
 * An object of any size: one request if it is small, else a multipart upload whose parts go while more are written.
 * Bytes wait in the storage's overflow, and are whole in memory only for their request.
 */
#include "connectors/common/storage/s3/s3.h"

#include "core/base/memory.h"
#include "core/os/memory_gate.h"
#include "core/text/percent.h"

/* All but the last part must have 5 MiB, and there may be 10,000; so their size doubles after each thousand. */
#define FIRST_PART_SIZE ((size_t)8 << 20)
#define PARTS_PER_SIZE 1000
#define PARTS_IN_FLIGHT 3
#define ABORT_US (800 * US_PER_MS)

struct part {
    struct background_call call;
    struct s3_upload *upload;
    size_t number; /* From 1. 0 while this slot is free. */
    struct overflow_buffer *bytes;
    char *etag; /* NULL after a failure. */
    struct error problem;
};

struct s3_upload {
    struct storage_upload base;
    char *name;
    struct s3_tag tag;
    struct overflow_buffer *pending; /* The next part. */
    struct buffer id_query;          /* "uploadId=...", once there is a multipart upload. */
    struct buffer manifest;          /* The parts that have arrived, in order. */
    struct part parts[PARTS_IN_FLIGHT];
    size_t part_count;
    bool finished;
    struct cancel abandoned;
};

static struct s3 *s3_of(const struct s3_upload *upload) { return (struct s3 *)upload->base.storage; }

struct storage_upload *s3_upload_begin(struct storage *storage, const char *name, enum upload_mode mode) {
    (void)mode; /* Every object appears whole. */
    struct s3_upload *upload = mem_alloc(sizeof *upload);
    *upload = (struct s3_upload){{storage}, mem_strdup(name), s3_tag_new(), mem_zalloc(sizeof *upload->pending)};
    return &upload->base;
}

static bool start_multipart(struct s3_upload *upload, struct error *err) {
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    struct aws_request request = {"POST", .query = "uploads=", .headers = (const char *[]){upload->tag.header, NULL},
                                  .xml_root = "InitiateMultipartUploadResult"};
    if (!s3_send(s3_of(upload), "write", upload->name, request, &answer, err)) return false;
    buffer_append_text(&upload->id_query, "uploadId=");
    percent_encode(&upload->id_query, str_of(xml_child_text(answer.xml, "UploadId")), PERCENT_UNRESERVED);
    buffer_append_text(&upload->manifest, "<CompleteMultipartUpload>");
    return true;
}

static bool put_bytes(struct s3_upload *upload, struct overflow_buffer *bytes, struct aws_request request,
                      struct aws_answer *answer, struct error *err) {
    static struct memory_gate bodies = GATE_INITIALIZER;
    AUTO_GATE_PASS struct gate_pass pass = {0};
    AUTO_BUFFER struct buffer body = {0};
    if (!gate_enter(&bodies, bytes->size, request.stopping, &pass, err) ||
        !overflow_take(upload->base.storage->unsent, bytes, &body, err))
        return false;
    request.body = buffer_str(&body);
    return s3_send(s3_of(upload), "write", upload->name, request, answer, err);
}

static void free_bytes(const struct s3_upload *upload, struct overflow_buffer *bytes) {
    if (bytes) overflow_clear(upload->base.storage->unsent, bytes);
    mem_free(bytes);
}

static void send_part(struct background_call *call) {
    struct part *part = (struct part *)call;
    struct s3_upload *upload = part->upload;
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    AUTO_FREE char *query = mem_printf("partNumber=%zu&%.*s", part->number, STR_ARGS(upload->id_query));
    struct aws_request request = {"PUT", .query = query, .stopping = &upload->abandoned};
    if (put_bytes(upload, part->bytes, request, &answer, &part->problem)) {
        struct str etag = http_header(&answer.http, "ETag");
        part->etag = mem_printf("%.*s", STR_ARGS(etag));
    }
}

/* Waits for the part in this slot, if any, and frees the slot. */
static bool collect_part(struct s3_upload *upload, struct part *part, struct error *err) {
    if (!part->number) return true;
    if (!background_await(&part->call, upload->base.storage->stopping, WAIT_FOREVER)) return error_cancelled(err);
    if (!part->etag) {
        *err = part->problem;
        return false;
    }
    buffer_printf(&upload->manifest, "<Part><PartNumber>%zu</PartNumber><ETag>", part->number);
    xml_append_escaped(&upload->manifest, str_of(part->etag));
    buffer_append_text(&upload->manifest, "</ETag></Part>");
    free_bytes(upload, part->bytes);
    mem_free(part->etag);
    *part = (struct part){0};
    return true;
}

static bool start_part(struct s3_upload *upload, struct error *err) {
    struct part *part = &upload->parts[upload->part_count % PARTS_IN_FLIGHT];
    if ((!upload->id_query.length && !start_multipart(upload, err)) || !collect_part(upload, part, err)) return false;
    *part = (struct part){{send_part, &upload->base.storage->requests}, upload, ++upload->part_count, upload->pending};
    upload->pending = mem_zalloc(sizeof *upload->pending);
    background_start(&part->call, false);
    return true;
}

/* Parts are cut to one size, which some stores insist on. */
bool s3_upload_append(struct storage_upload *base, struct str bytes, struct error *err) {
    struct s3_upload *upload = (struct s3_upload *)base;
    while (bytes.length) {
        size_t room = (FIRST_PART_SIZE << upload->part_count / PARTS_PER_SIZE) - upload->pending->size;
        if (room == 0 && !start_part(upload, err)) return false;
        size_t taken = MIN(room, bytes.length);
        if (!overflow_append(base->storage->unsent, upload->pending, (struct str){bytes.data, taken}, err))
            return false;
        bytes = (struct str){bytes.data + taken, bytes.length - taken};
    }
    return true;
}

static bool complete_multipart(struct s3_upload *upload, struct error *err) {
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    buffer_append_text(&upload->manifest, "</CompleteMultipartUpload>");
    struct aws_request request = {"POST", .query = buffer_text(&upload->id_query),
                                  .body = buffer_str(&upload->manifest), .xml_root = "CompleteMultipartUploadResult"};
    if (s3_send(s3_of(upload), "write", upload->name, request, &answer, err)) return true;
    if (!answer.refused || strcmp(answer.code, "NoSuchUpload") != 0) return false;
    /* An attempt whose answer was lost may have completed it. If not, a lifecycle rule has removed it. */
    err->kind = ERR_TRANSIENT;
    struct error ignored;
    return s3_send(s3_of(upload), "look at", upload->name, (struct aws_request){"HEAD"}, &answer, &ignored) &&
           s3_has_tag(&answer, &upload->tag);
}

static bool finish_one(void *context, size_t index, struct error *err) {
    struct s3_upload *upload = (struct s3_upload *)((struct storage_upload *const *)context)[index];
    AUTO_AWS_ANSWER struct aws_answer answer = {0};
    struct aws_request whole = {"PUT", .stopping = upload->base.storage->stopping};
    upload->finished =
        upload->part_count ? complete_multipart(upload, err) : put_bytes(upload, upload->pending, whole, &answer, err);
    return upload->finished;
}

/* Parts are waited for here: background calls that waited for others could fill the group. */
bool s3_upload_finish(struct storage_upload *const *uploads, size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        struct s3_upload *upload = (struct s3_upload *)uploads[i];
        if (upload->part_count && !start_part(upload, err)) return false;
    }
    for (size_t i = 0; i < count; i++) {
        struct s3_upload *upload = (struct s3_upload *)uploads[i];
        for (size_t slot = upload->part_count; slot < upload->part_count + PARTS_IN_FLIGHT; slot++)
            if (!collect_part(upload, &upload->parts[slot % PARTS_IN_FLIGHT], err)) return false;
    }
    return storage_for(uploads[0]->storage, count, finish_one, (void *)uploads, err);
}

void s3_upload_free(struct storage_upload *base) {
    struct s3_upload *upload = (struct s3_upload *)base;
    cancel_set(&upload->abandoned);
    for (struct part *part = upload->parts; part < upload->parts + PARTS_IN_FLIGHT; part++) {
        background_withdraw(&part->call);
        free_bytes(upload, part->bytes);
        mem_free(part->etag);
    }
    if (upload->id_query.length && !upload->finished) {
        AUTO_AWS_ANSWER struct aws_answer answer = {0};
        struct aws_request abort = {"DELETE", .query = buffer_text(&upload->id_query), .single_attempt_us = ABORT_US};
        struct error ignored; /* Its parts then stay, as after a crash. */
        s3_send(s3_of(upload), "abandon", upload->name, abort, &answer, &ignored);
    }
    free_bytes(upload, upload->pending);
    buffer_free(&upload->id_query);
    buffer_free(&upload->manifest);
    mem_free(upload->name);
    mem_free(upload);
}
