/* What an error from S3 or SQS means, in the user's terms. */
#include "connectors/common/storage/s3/aws/service.h"

#include "core/os/clock.h"

#include <inttypes.h>
#include <stdlib.h>

/* What S3 allows between a signature's time and its own. */
#define MAX_SKEW_US (15 * US_PER_MINUTE)

/* `codes` has a space before and after each. */
static bool is_among(const struct aws_answer *answer, const char *codes) {
    return *answer->code && strstr(codes, arena_printf(answer->arena, " %s ", answer->code));
}

bool aws_error_is_transient(const struct aws_answer *answer) {
    long status = answer->http.status;
    if (status / 100 == 2 && !*answer->code) return true; /* The body was cut short. */
    return http_status_is_transient(status) ||
           is_among(answer, " InternalError ServiceUnavailable SlowDown RequestTimeout IncompleteBody BadDigest "
                            "XAmzContentSHA256Mismatch ConditionalRequestConflict OperationAborted Throttling "
                            "ThrottlingException RequestThrottled KMS.ThrottlingException KmsThrottled ");
}

static const char *server_message(const struct aws_answer *answer) {
    if (!*answer->code) return arena_printf(answer->arena, "status %ld", answer->http.status);
    size_t length = MIN(strlen(answer->message), 300);
    if (length && answer->message[length - 1] == '.') length--;
    return arena_printf(answer->arena, "%.80s%s%.*s", answer->code, length ? ": " : "", (int)length, answer->message);
}

static bool explain_skew(const struct aws_answer *answer, const char *origin, int64_t skew_us, struct error *err) {
    const char *how = llabs(skew_us) < US_PER_MINUTE
                          ? "differs too much from"
                          : arena_printf(answer->arena, "is %" PRId64 " minutes %s",
                                         ((int64_t)llabs(skew_us) + US_PER_MINUTE / 2) / US_PER_MINUTE,
                                         skew_us > 0 ? "ahead of" : "behind");
    /* A machine that has just started may be about to set its clock. */
    return error_set(err, ERR_TRANSIENT,
                     "this machine's clock %s that of %s, which therefore refuses its signatures; set the clock, as "
                     "`timedatectl set-ntp true` does",
                     how, origin);
}

/* NULL when the credentials are not to blame. */
static const char *fault_of_credentials(const struct aws_answer *answer) {
    if (is_among(answer, " InvalidAccessKeyId InvalidClientTokenId UnrecognizedClientException "))
        return "the access key is unknown or has expired, or is temporary and lacks its session token";
    if (is_among(answer, " SignatureDoesNotMatch InvalidSignatureException "))
        return "the secret access key does not belong to the access key, or a proxy alters requests";
    if (is_among(answer, " ExpiredToken ExpiredTokenException TokenRefreshRequired "))
        return "the session token has expired";
    return is_among(answer, " InvalidToken InvalidTokenId ") ? "the session token is not valid" : NULL;
}

bool aws_explain(const struct aws_answer *answer, const char *origin, const char *region,
                 const struct aws_credentials *credentials, struct error *err) {
    long status = answer->http.status;
    if (status / 100 == 2 && !*answer->code)
        return error_set(err, ERR_TRANSIENT, "the answer from %s is cut short or is not S3's; check endpoint", origin);
    if (!answer->refused) return error_set(err, ERR_TRANSIENT, "%s answered %s", origin, server_message(answer));

    int64_t server_us = http_header_time_us(&answer->http, "Date"),
            skew_us = server_us ? clock_wall_us() - server_us : 0;
    if (is_among(answer, " RequestTimeTooSkewed RequestExpired ") ||
        ((status == 400 || status == 403) && llabs(skew_us) > MAX_SKEW_US))
        return explain_skew(answer, origin, skew_us, err);

    struct str home = http_header(&answer->http, "x-amz-bucket-region");
    if (!home.length) home = str_of(xml_child_text(answer->xml, "Region"));
    if ((status / 100 == 3 || status == 400) && home.length && !str_equal(home, str_of(region)))
        return error_set(err, ERR_FATAL, "the bucket is in region %.*s, not %s; set region", STR_ARGS(home), region);

    const char *fault = fault_of_credentials(answer);
    /* Temporary credentials in a file are most likely about to be renewed. */
    if (fault)
        return error_set(err, credentials->from_file && credentials->token ? ERR_TRANSIENT : ERR_FATAL,
                         "%s refuses the credentials from %s: %s (%s); correct them", origin, credentials->origin,
                         fault, answer->code);
    if (is_among(answer, " NoSuchBucket "))
        return error_set(err, ERR_FATAL, "the bucket does not exist at %s; create it, or correct path or endpoint",
                         origin);
    if (is_among(answer, " QueueDoesNotExist AWS.SimpleQueueService.NonExistentQueue "))
        return error_set(err, ERR_FATAL, "the queue does not exist; create it, or correct queue");
    if (is_among(answer, " InvalidObjectState "))
        return error_set(err, ERR_FATAL, "the object is in an archive tier (InvalidObjectState); restore it");
    if (status == 403 || is_among(answer, " AccessDeniedException "))
        return error_set(err, ERR_FATAL, "the credentials from %s lack the permission (%s); grant it in their policy",
                         credentials->origin, server_message(answer));
    return error_set(err, ERR_FATAL, "%s answered %s%s", origin, server_message(answer),
                     *answer->code ? "" : "; check endpoint and region");
}
