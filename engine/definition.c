#include "engine/definition.h"

#include "config/delimited_secrets.h"
#include "core/text/hex.h"
#include "state/scrub.h"

#include <openssl/evp.h>

#define FINGERPRINT_ROUNDS 100000
#define FINGERPRINT_SIZE 16
#define CONCEALED SECRET_START "#"

/* How far a checkpoint has come. Stored under STAGE_KEY. */
enum stage { STAGE_CLEAR, STAGE_CONCEALING, STAGE_SCRUBBED };
#define STAGE_KEY "secrets"

static struct kv stage_space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "pipeline"}; }

/* The text as it is stored, or NULL. */
static const char *conceal(const char *text, struct checkpoint *checkpoint, struct arena *arena, struct error *err) {
    struct str first = delimited_secret_find(text);
    if (!first.data || text_starts_with(first.data, CONCEALED)) return text;
    struct buffer secrets = {.arena = arena}, out = {.arena = arena};
    for (struct str secret = first; secret.data; secret = delimited_secret_find(secret.data + secret.length))
        buffer_append(&secrets, secret.data, secret.length);
    const char *salt = checkpoint_id(checkpoint);
    unsigned char fingerprint[FINGERPRINT_SIZE];
    if (!PKCS5_PBKDF2_HMAC(secrets.data, (int)secrets.length, (const unsigned char *)salt, (int)strlen(salt),
                           FINGERPRINT_ROUNDS, EVP_sha256(), sizeof fingerprint, fingerprint)) {
        error_set(err, ERR_FATAL,
                  "this system's OpenSSL does not allow PBKDF2, which keeps secrets out of checkpoints");
        return NULL;
    }
    for (struct str secret; (secret = delimited_secret_find(text)).data; text = secret.data + secret.length) {
        buffer_printf(&out, "%.*s" CONCEALED, (int)(secret.data - text), text);
        if (secret.data == first.data)
            buffer_append_text(
                &out, hex_text(arena, (struct str){(const char *)fingerprint, sizeof fingerprint}, HEX_LOWER).data);
        buffer_append_text(&out, SECRET_END);
    }
    buffer_append_text(&out, text);
    return buffer_text(&out);
}

/* The name of a column without AS has "***" where it used to have a secret. */
static bool fits_name(const char *text, const char *pattern) {
    const char *gap = strstr(pattern, "***");
    if (!gap) return strcmp(text, pattern) == 0;
    if (strncmp(text, pattern, (size_t)(gap - pattern)) != 0) return false;
    text += gap - pattern;
    for (const char *next; (next = strstr(pattern = gap + strlen("***"), "***")); gap = next) {
        text = memmem(text, strlen(text), pattern, (size_t)(next - pattern));
        if (!text) return false;
        text += next - pattern;
    }
    return strlen(text) >= strlen(pattern) && strcmp(text + strlen(text) - strlen(pattern), pattern) == 0;
}

/* These two are for a text that may hold a secret which is no longer known. A definition has it between quotes. */
static const char *without_quoted(const char *text, struct arena *arena) {
    struct buffer out = {.arena = arena};
    while (*text) {
        char byte = *text++;
        if (byte != '\'' && byte != '`') {
            buffer_append_char(&out, byte);
            continue;
        }
        while (*text && (*text != byte || text[1] == byte)) text += *text == byte ? 2 : 1;
        text += *text != '\0';
        buffer_append_text(&out, "***");
    }
    return buffer_text(&out);
}

/* A column's name has it anywhere among the arguments. */
static const char *without_arguments(const char *text, struct arena *arena) {
    size_t kept = strcspn(text, "('`");
    return text[kept] ? arena_printf(arena, "%.*s(***)", (int)kept, text) : text;
}

struct recall {
    struct checkpoint *checkpoint;
    struct definitions today;
    struct arena *arena;
    const char *(*obscure)(const char *text, struct arena *arena);
    bool may_be_clear; /* The stored texts may hold secrets. */
    bool was_clear;    /* One of them did, or may have. */
};

/* An accumulator's text goes on with the types of its arguments, which may have been others. */
static const char *respell(const char *text, const char *stored_form, const char *today, struct arena *arena) {
    if (!text_starts_with(text, stored_form)) return NULL;
    const char *rest = text + strlen(stored_form);
    if (*rest && (!text_starts_with(rest, " of ") || strchr(rest, '\''))) return NULL;
    return arena_printf(arena, "%s%s", today, rest);
}

/* NULL is failure. */
static const char *recall_text(struct recall *recall, const char *text, struct error *err) {
    struct arena *arena = recall->arena;
    bool is_concealed = strstr(text, CONCEALED);
    for (size_t i = 0; i < recall->today.count; i++) {
        const char *today = recall->today.items[i];
        /* A fingerprint is slow to make, so all else is compared first. */
        if (is_concealed &&
            !text_starts_with(delimited_secrets_hide(text, arena), delimited_secrets_hide(today, arena)))
            continue;
        const char *form =
            is_concealed ? conceal(today, recall->checkpoint, arena, err) : delimited_secrets_reveal(today, arena);
        if (!form) return NULL;
        const char *recalled = respell(text, form, today, arena);
        if (!recalled) continue;
        recall->was_clear |= !is_concealed && strcmp(recalled, text) != 0;
        return recalled;
    }
    if (is_concealed || !recall->may_be_clear) return text;
    const char *recalled = recall->obscure(text, arena);
    for (size_t i = 0; i < recall->today.count; i++) {
        const char *today = recall->today.items[i];
        if (strpbrk(today, "(`") && fits_name(text, delimited_secrets_reveal(today, arena))) recalled = today;
    }
    recall->was_clear |= strcmp(recalled, text) != 0;
    return recalled;
}

static bool any_has_secret(struct definitions today) {
    for (size_t i = 0; i < today.count; i++)
        if (strstr(today.items[i], SECRET_START) || strstr(today.items[i], "***")) return true;
    return false;
}

/* For a loop over the texts of a record, which has a NUL after it. */
static const char *end_text(const char *text, struct str record, struct buffer *out) {
    text += strlen(text);
    if (text < record.data + record.length) buffer_append_char(out, '\0');
    return text + 1;
}

bool definitions_get(struct kv kv, struct str key, struct definitions today, struct arena *arena, struct str *record,
                     bool *found, struct error *err) {
    struct buffer stored = {.arena = arena}, out = {.arena = arena};
    bool is_there;
    if (!kv_get(kv, key, &stored, &is_there, err)) return false;
    if (found) *found = is_there;
    *record = (struct str){buffer_text(&stored), stored.length};
    if (!any_has_secret(today)) return true;

    int64_t stage = STAGE_CLEAR;
    if (!kv_get_i64(stage_space(kv.checkpoint), STAGE_KEY, &stage, err)) return false;
    struct recall recall = {kv.checkpoint, today, arena, without_arguments, .may_be_clear = stage == STAGE_CLEAR};
    for (const char *text = record->data; text < record->data + record->length; text = end_text(text, *record, &out)) {
        const char *recalled = recall_text(&recall, text, err);
        if (!recalled) return false;
        buffer_append_text(&out, recalled);
    }
    *record = (struct str){buffer_text(&out), out.length};
    return !recall.was_clear || !checkpoint_is_writable(kv.checkpoint) || definitions_put(kv, key, *record, err);
}

bool definitions_put(struct kv kv, struct str key, struct str record, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer out = {.arena = arena};
    record.data = arena_strndup(arena, record.data, record.length);
    for (const char *text = record.data; text < record.data + record.length; text = end_text(text, record, &out)) {
        const char *concealed = conceal(text, kv.checkpoint, arena, err);
        if (!concealed) return false;
        buffer_append_text(&out, concealed);
    }
    return kv_put(kv, key, buffer_str(&out), err);
}

bool definition_recall(struct checkpoint *checkpoint, const char *today, struct arena *arena, const char **stored,
                       struct error *err) {
    int64_t stage = STAGE_CLEAR;
    if (!kv_get_i64(stage_space(checkpoint), STAGE_KEY, &stage, err)) return false;
    struct recall recall = {
        checkpoint, {&today, today != NULL}, arena, without_quoted, .may_be_clear = stage == STAGE_CLEAR};
    *stored = recall_text(&recall, *stored, err);
    return *stored;
}

static const char *skip_type(const char *at) {
    for (int depth = 0; *at && (depth || !strchr(",> ", *at)); at++) depth += !!strchr("<(", *at) - !!strchr(">)", *at);
    return at;
}

bool definition_gains_types(const char *stored, const char *today) {
    bool gains = false;
    for (const char *start = stored; *stored || *today;) {
        bool is_void = stored > start && strchr(" <:,", stored[-1]) && text_starts_with(stored, "void") &&
                       (strchr(",>", stored[4]) || text_starts_with(stored + 4, " under "));
        if (is_void) {
            gains |= !text_starts_with(today, "void");
            stored += strlen("void");
            today = skip_type(today);
        } else if (*stored++ != *today++) {
            return false;
        }
    }
    return gains;
}

const char *definition_difference(const char *stored, const char *today) {
    AUTO_ARENA struct arena *arena = arena_new();
    if (!delimited_secret_find(today).data) return "";
    if (strcmp(delimited_secrets_hide(stored, arena), delimited_secrets_hide(today, arena)) == 0)
        return " with another secret";
    return strstr(stored, "***") ? ", perhaps with another secret" : "";
}

bool definitions_clean(struct checkpoint *checkpoint, bool has_secrets, struct reporter *reporter, struct error *err) {
    int64_t before = STAGE_CLEAR;
    if (!kv_get_i64(stage_space(checkpoint), STAGE_KEY, &before, err)) return false;
    bool scrubbed = before == STAGE_SCRUBBED;
    if (has_secrets && !scrubbed) {
        if (!checkpoint_scrub(checkpoint, &scrubbed, err)) return false;
        if (!scrubbed)
            report(reporter, REPORT_WARNING,
                   "the checkpoint's free space may still hold a secret, since the file could not be written anew "
                   "(%s); that takes room for a copy beside it and one in $SQLITE_TMPDIR or /var/tmp, and is tried "
                   "again at the next start",
                   err->message);
    }
    int64_t stage = scrubbed ? STAGE_SCRUBBED : STAGE_CONCEALING;
    return (stage == before || kv_put_i64(stage_space(checkpoint), STAGE_KEY, stage, err)) &&
           checkpoint_flush(checkpoint, err);
}
