#include "connectors/common/storage/s3/aws/credentials.h"

#include "core/os/fs.h"
#include "core/text/byte_order_mark.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_FILE_SIZE ((size_t)4 << 20)
#define SHARED_FILE_COUNT 2

const char *aws_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *profile_name(const struct s3_options *options) {
    if (options->profile) return options->profile;
    return aws_variable("AWS_PROFILE") ? aws_variable("AWS_PROFILE") : "default";
}

/* In order of precedence. */
static const char *shared_path(struct arena *arena, size_t index) {
    const char *home = aws_variable("HOME"),
               *path = aws_variable(index ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    if (!path) path = index ? "~/.aws/config" : "~/.aws/credentials";
    return home && text_starts_with(path, "~/") ? arena_printf(arena, "%s%s", home, path + 1) : path;
}

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);) text[--length] = '\0';
    return text;
}

struct profile {
    const char *key_id, *secret, *token, *region;
};

static void take_setting(struct profile *profile, char *line) {
    char *value = strchr(line, '=');
    if (!value) return;
    *value++ = '\0';
    const char *name = trim(line);
    value = trim(value);
    value[strcspn(value, " \t")] = '\0'; /* A comment may follow. */
    if (!*value) return;
    if (strcasecmp(name, "aws_access_key_id") == 0) profile->key_id = value;
    if (strcasecmp(name, "aws_secret_access_key") == 0) profile->secret = value;
    if (strcasecmp(name, "aws_session_token") == 0) profile->token = value;
    if (strcasecmp(name, "region") == 0) profile->region = value;
}

/* The section is [NAME], or as the config file has it, [profile NAME]. A file that is not there has none. */
static bool read_profile(const char *path, const char *name, struct arena *arena, struct profile *profile,
                         struct error *err) {
    struct buffer text = {.arena = arena};
    *profile = (struct profile){0};
    if (!fs_exists(path)) return true;
    if (!fs_read_file(path, MAX_FILE_SIZE, &text, err)) return false;
    buffer_text(&text);
    char *rest = text.data + (text.length - without_byte_order_mark(buffer_str(&text)).length);
    bool inside = false;
    for (char *line; (line = strsep(&rest, "\n"));) {
        line = trim(line);
        if (*line == '[') {
            line[strcspn(line, "]")] = '\0';
            char *section = trim(line + 1);
            inside = strcmp(text_starts_with(section, "profile ") ? trim(section + 8) : section, name) == 0;
        } else if (inside) {
            take_setting(profile, line);
        }
    }
    return true;
}

static bool find_in_files(const struct s3_options *options, struct arena *arena, struct aws_credentials *credentials,
                          struct error *err) {
    const char *name = profile_name(options);
    for (size_t i = 0; i < SHARED_FILE_COUNT; i++) {
        struct profile profile;
        if (!read_profile(shared_path(arena, i), name, arena, &profile, err)) return false;
        *credentials =
            (struct aws_credentials){profile.key_id, profile.secret, profile.token,
                                     arena_printf(arena, "profile '%s' in %s", name, shared_path(arena, i)), true};
        if (profile.key_id) return true;
    }
    if (options->profile)
        return error_set(err, ERR_FATAL, "%s has no profile '%s' with an aws_access_key_id; add it, or correct profile",
                         shared_path(arena, 0), name);
    return error_set(err, ERR_FATAL,
                     "there are no credentials; set access_key_id and secret_access_key, or AWS_ACCESS_KEY_ID and "
                     "AWS_SECRET_ACCESS_KEY, or put the keys of profile '%s' in %s",
                     name, shared_path(arena, 0));
}

/* The key and the token go into headers. */
static bool is_one_word(const char *text) {
    for (; text && *text; text++)
        if ((unsigned char)*text <= ' ' || *text == 0x7f) return false;
    return true;
}

bool aws_credentials_find(const struct storage_options *storage, struct arena *arena,
                          struct aws_credentials *credentials, struct error *err) {
    const struct s3_options own = s3_options_of(storage), *options = &own;
    if (options->access_key_id) {
        const char *token = options->session_token && *options->session_token ? options->session_token : NULL;
        *credentials =
            (struct aws_credentials){options->access_key_id, options->secret_access_key, token, "the options"};
    } else if (!options->profile && aws_variable("AWS_ACCESS_KEY_ID")) {
        *credentials =
            (struct aws_credentials){aws_variable("AWS_ACCESS_KEY_ID"), aws_variable("AWS_SECRET_ACCESS_KEY"),
                                     aws_variable("AWS_SESSION_TOKEN"), "the environment"};
    } else if (!find_in_files(options, arena, credentials, err)) {
        return false;
    }
    if (!credentials->secret)
        return error_set(err, ERR_FATAL, "the access key from %s has no secret access key beside it; add it",
                         credentials->origin);
    return (is_one_word(credentials->key_id) && is_one_word(credentials->token)) ||
           error_set(err, ERR_FATAL, "the access key or session token from %s holds a blank or a line break; remove it",
                     credentials->origin);
}

const char *aws_region_find(const struct storage_options *storage, struct arena *arena) {
    const struct s3_options own = s3_options_of(storage), *options = &own;
    const char *regions[] = {options->region, aws_variable("AWS_REGION"), aws_variable("AWS_DEFAULT_REGION")};
    for (size_t i = 0; i < COUNT_OF(regions); i++)
        if (regions[i]) return regions[i];
    for (size_t i = 0; i < SHARED_FILE_COUNT; i++) {
        struct profile profile;
        struct error ignored; /* It matters only if the credentials are there, and is then reported. */
        if (read_profile(shared_path(arena, i), profile_name(options), arena, &profile, &ignored) && profile.region)
            return profile.region;
    }
    return "us-east-1";
}
