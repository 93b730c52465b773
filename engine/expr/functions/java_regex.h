/* Rewrites the parts of Java's regular expressions that PCRE2 spells or reads differently. */
#pragma once

#include "core/base/buffer.h"

/* A NUL follows `source`, and `out` lives in an arena. False when a class does not close. */
bool java_regex_translate(struct buffer *out, struct str source);
