/* Signed requests to S3 or SQS, from any thread, with retries. */
#pragma once

#include "connectors/common/storage/s3/aws/credentials.h"
#include "connectors/common/storage/xml.h"
#include "core/net/http.h"

struct aws_service;

/* `name` is "s3" or "sqs". `options` must outlive the service. NULL when there are no credentials. */
struct aws_service *aws_service_new(const char *name, const char *region, const struct storage_options *options,
                                    struct error *err);
void aws_service_free(struct aws_service *service);

struct aws_request {
    const char *method;
    const char *origin;         /* "https://host:port" */
    const char *path, *query;   /* As in struct aws_signing; `query` is optional. */
    const char *const *headers; /* The same. */
    struct str body;
    const char *xml_root;      /* When set, a success must be such a document: an error may come with status 200. */
    size_t answer_limit;       /* 0 for what a page of a listing may take. */
    int64_t long_poll_us;      /* How long the server is asked to wait for something to answer with. */
    int64_t single_attempt_us; /* When set, there is one attempt, of at most this long. */
    const struct cancel *stopping;
};

/* Zeroed at first. It may serve one request after another. */
struct aws_answer {
    struct http_answer http;
    struct arena *arena;
    const struct xml_element *xml; /* The body, for `xml_root` or an error in XML. */
    const char *code, *message;    /* Of an error, such as "NoSuchKey"; else "". */
    bool refused;                  /* The server answered with an error that is not transient. */
};

void aws_answer_free(struct aws_answer *answer);
#define AUTO_AWS_ANSWER CLEANUP(aws_answer_free)

/* True for a success. Otherwise `err` has the cause, to which the caller prefixes what it was doing. */
bool aws_send(struct aws_service *service, const struct aws_request *request, struct aws_answer *answer,
              struct error *err);

static inline bool aws_refused_with(const struct aws_answer *answer, long status) {
    return answer->refused && answer->http.status == status;
}
