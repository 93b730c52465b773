/* Recognises secrets by their form: the names of password-like options, and credentials inside a value. */
#pragma once

#include "config/source_text.h"

bool is_secret_name(struct str name);

/* The next "user:password" of a URL, or the value of "password=", at or after `from`; empty when there is none. */
struct str find_credentials(struct str text, size_t from);

/* Hides all credentials that the file spells out, in its comments too. */
void hide_credentials(struct source_text *source);
/* For a file that does not parse: hides whatever follows a password-like key. */
void hide_after_secret_names(struct source_text *source);
