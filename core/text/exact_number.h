/* Whether a type holds a written number without changing it. The text is valid, and its decimal mark is a point. */
#pragma once

#include "core/base/str.h"

/* `value` is what the text parses to. */
bool double_keeps_digits(struct str text, double value);
bool decimal_keeps_digits(struct str text, int precision, int scale);
