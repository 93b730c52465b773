/* Signed requests to S3 or SQS, from any thread, with retries. */
#pragma once

#include "connectors/common/storage/s3/aws/credentials.h"
#include "connectors/common/storage/xml.h"
#include "core/net/http.h"

struct aws_service {
    const char *name; /* "s3" or "sqs" */
    const char *region;
    const struct storage_options *options;
    struct http_client client;

    pthread_mutex_t lock; /* Guards the credentials. */
    struct arena *credentials_arena;
    struct aws_credentials credentials;
    int64_t credentials_read_us;
};

/* The arguments must outlive the service. False when there are no credentials. */
bool aws_service_open(struct aws_service *service, const char *name, const char *region,
                      const struct storage_options *options, struct error *err);
/* It takes a zeroed one too. */
void aws_service_close(struct aws_service *service);

struct aws_request {
    const char *method;
    const char *origin;         /* "https://host:port" */
    const char *path, *query;   /* Percent-encoded. `query` is optional, sorted, and has every '='. */
    const char *const *headers; /* Optional. Each "name: value", the name in lower case; ends with NULL. */
    struct str body;
    const char *xml_root;      /* When set, a success must be such a document: an error may come with status 200. */
    size_t answer_limit;       /* 0 for what a page of a listing may take. */
    int64_t long_poll_us;      /* How long the server is asked to wait for something to answer with. */
    int64_t single_attempt_us; /* When set, there is one attempt, of at most this long. */
    const struct cancel *stopping;
};

/* Zeroed at first. It may serve one request after another. */
struct aws_answer {
    struct http_response http;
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

/* The parts of aws_send. */

/* All headers for http_send: the request's own, the host, and the signature's. NULL when OpenSSL cannot hash. */
const char *const *aws_sign(const struct aws_service *service, const struct aws_request *request,
                            const struct aws_credentials *credentials, struct arena *arena);
bool aws_error_is_transient(const struct aws_answer *answer);
/* Fills `err` with the cause and what to do, and returns false. */
bool aws_explain(const struct aws_answer *answer, const char *origin, const char *region,
                 const struct aws_credentials *credentials, struct error *err);
