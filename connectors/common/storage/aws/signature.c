#include "connectors/common/storage/aws/signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <time.h>

struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

static const char *in_hex(struct arena *arena, struct digest digest) {
    char *text = arena_zalloc(arena, 2 * sizeof digest.bytes + 1);
    for (size_t i = 0; i < 2 * sizeof digest.bytes; i++)
        text[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

static struct digest hash(struct str bytes) {
    struct digest digest;
    ASSERT(SHA256((const unsigned char *)(bytes.data ? bytes.data : ""), bytes.length, digest.bytes));
    return digest;
}

static struct digest keyed_hash(const void *key, size_t key_size, const char *text) {
    struct digest digest;
    ASSERT(HMAC(EVP_sha256(), key, (int)key_size, (const unsigned char *)text, strlen(text), digest.bytes, NULL));
    return digest;
}

static struct str header_name(const char *header) { return (struct str){header, strcspn(header, ":")}; }

static int compare_headers(const void *a, const void *b) {
    return str_compare(header_name(*(const char *const *)a), header_name(*(const char *const *)b));
}

const char *const *aws_sign(const struct aws_signing *request, const struct aws_credentials *credentials,
                            struct arena *arena) {
    struct tm parts;
    char time[32], day[16];
    gmtime_r(&(time_t){request->time_us / US_PER_SECOND}, &parts);
    (void)strftime(time, sizeof time, "%Y%m%dT%H%M%SZ", &parts);
    (void)strftime(day, sizeof day, "%Y%m%d", &parts);
    const char *body_hash = in_hex(arena, hash(request->body));

    const char **headers = NULL;
    size_t count = 0;
    for (const char *const *header = request->headers; header && *header; header++)
        ARENA_PUSH(arena, headers, count, *header);
    ARENA_PUSH(arena, headers, count, arena_printf(arena, "host: %s", request->host));
    ARENA_PUSH(arena, headers, count, arena_printf(arena, "x-amz-content-sha256: %s", body_hash));
    ARENA_PUSH(arena, headers, count, arena_printf(arena, "x-amz-date: %s", time));
    if (credentials->token)
        ARENA_PUSH(arena, headers, count, arena_printf(arena, "x-amz-security-token: %s", credentials->token));
    qsort(headers, count, sizeof *headers, compare_headers);

    struct buffer canonical = {.arena = arena}, names = {.arena = arena};
    buffer_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < count; i++) {
        struct str name = header_name(headers[i]);
        buffer_printf(&canonical, "%.*s:%s\n", STR_ARGS(name), headers[i] + name.length + 2);
        buffer_printf(&names, "%s%.*s", i ? ";" : "", STR_ARGS(name));
    }
    buffer_printf(&canonical, "\n%s\n%s", buffer_text(&names), body_hash);

    const char *scope = arena_printf(arena, "%s/%s/%s/aws4_request", day, request->region, request->service);
    const char *statement =
        arena_printf(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", time, scope, in_hex(arena, hash(buffer_str(&canonical))));
    const char *secret = arena_printf(arena, "AWS4%s", credentials->secret);
    const char *steps[] = {request->region, request->service, "aws4_request", statement};
    struct digest signature = keyed_hash(secret, strlen(secret), day);
    for (size_t i = 0; i < COUNT_OF(steps); i++) signature = keyed_hash(&signature, sizeof signature, steps[i]);

    ARENA_PUSH(arena, headers, count,
               arena_printf(arena, "authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                            credentials->key_id, scope, buffer_text(&names), in_hex(arena, signature)));
    ARENA_PUSH(arena, headers, count, NULL);
    return headers;
}
