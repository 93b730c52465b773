/* AWS Signature Version 4. libcurl has it too, but what it signs differs from one release to the next. */
#include "connectors/common/storage/s3/aws/service.h"

#include "core/os/clock.h"
#include "core/text/hex.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <time.h>

/* NULL when OpenSSL fails. */
static const char *hash_in_hex(struct arena *arena, struct str bytes) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)(bytes.data ? bytes.data : ""), bytes.length, digest)) return NULL;
    return hex_text(arena, (struct str){(char *)digest, sizeof digest}, HEX_LOWER).data;
}

/* Each text's HMAC is the key for the next text. The last HMAC, or NULL when OpenSSL fails. */
static const char *chained_hmac_in_hex(struct arena *arena, struct str key, const char *const *texts) {
    for (; *texts; texts++) {
        unsigned char *digest = arena_alloc(arena, SHA256_DIGEST_LENGTH);
        if (!HMAC(EVP_sha256(), key.data, (int)key.length, (const unsigned char *)*texts, strlen(*texts), digest, NULL))
            return NULL;
        key = (struct str){(char *)digest, SHA256_DIGEST_LENGTH};
    }
    return hex_text(arena, key, HEX_LOWER).data;
}

static struct str header_name(const char *header) { return (struct str){header, strcspn(header, ":")}; }

static int compare_headers(const void *a, const void *b) {
    return str_compare(header_name(*(const char *const *)a), header_name(*(const char *const *)b));
}

const char *const *aws_sign(const struct aws_service *service, const struct aws_request *request,
                            const struct aws_credentials *credentials, struct arena *arena) {
    struct tm parts;
    char time[32], day[16];
    gmtime_r(&(time_t){clock_wall_us() / US_PER_SECOND}, &parts);
    (void)strftime(time, sizeof time, "%Y%m%dT%H%M%SZ", &parts);
    (void)strftime(day, sizeof day, "%Y%m%d", &parts);
    const char *body_hash = hash_in_hex(arena, request->body);
    if (!body_hash) return NULL;

    const char **headers = NULL;
    size_t count = 0;
    for (const char *const *header = request->headers; header && *header; header++)
        ARENA_PUSH(arena, headers, count, *header);
    ARENA_PUSH(arena, headers, count, arena_printf(arena, "host: %s", strstr(request->origin, "://") + 3));
    ARENA_PUSH(arena, headers, count, arena_printf(arena, "x-amz-content-sha256: %s", body_hash));
    ARENA_PUSH(arena, headers, count, arena_printf(arena, "x-amz-date: %s", time));
    if (credentials->token)
        ARENA_PUSH(arena, headers, count, arena_printf(arena, "x-amz-security-token: %s", credentials->token));
    qsort(headers, count, sizeof *headers, compare_headers);

    struct buffer canonical = {.arena = arena}, names = {.arena = arena};
    buffer_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query ? request->query : "");
    for (size_t i = 0; i < count; i++) {
        struct str name = header_name(headers[i]);
        buffer_printf(&canonical, "%.*s:%s\n", STR_ARGS(name), headers[i] + name.length + 2);
        buffer_printf(&names, "%s%.*s", i ? ";" : "", STR_ARGS(name));
    }
    buffer_printf(&canonical, "\n%s\n%s", buffer_text(&names), body_hash);

    const char *scope = arena_printf(arena, "%s/%s/%s/aws4_request", day, service->region, service->name);
    const char *request_hash = hash_in_hex(arena, buffer_str(&canonical));
    if (!request_hash) return NULL;
    const char *string_to_sign = arena_printf(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", time, scope, request_hash);
    const char *texts[] = {day, service->region, service->name, "aws4_request", string_to_sign, NULL};
    const char *signature =
        chained_hmac_in_hex(arena, str_of(arena_printf(arena, "AWS4%s", credentials->secret)), texts);
    if (!signature) return NULL;

    ARENA_PUSH(arena, headers, count,
               arena_printf(arena, "authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                            credentials->key_id, scope, buffer_text(&names), signature));
    ARENA_PUSH(arena, headers, count, NULL);
    return headers;
}
