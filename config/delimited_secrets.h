/*
 * Some texts must change when a secret in them changes, such as the definition of a step's state. They hold each secret
 * between two delimiters: noncharacters, which Unicode keeps for a program's own use. No message shows what is between
 * them.
 */
#pragma once

#include "core/base/buffer.h"

#define SECRET_START "\xEF\xB7\x90"
#define SECRET_END "\xEF\xB7\x91"
#define SECRET_DELIMITER_SIZE 3

/* The next secret with its delimiters, or up to the end of a text that was cut inside it. NULL `data` for none. */
struct str delimited_secret_find(const char *text);
/* `text` with "***" for each secret. */
const char *delimited_secrets_hide(const char *text, struct arena *arena);
/* `text` with its secrets in clear. */
const char *delimited_secrets_reveal(const char *text, struct arena *arena);
