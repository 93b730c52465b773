/* Recognises, by their first bytes, files that are not UTF-8 text. */
#pragma once

#include "core/str.h"

/* So many bytes are enough to tell. */
#define SIGNATURE_SIZE 10

/* What the file is and what to do about it, or NULL when it may be text. */
const char *signature_problem(struct str start);
