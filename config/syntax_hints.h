/* libyaml's errors speak of its grammar. These say what the writer most likely did, and what to write instead. */
#pragma once

#include "config/diagnostics.h"
#include "config/source_text.h"

#include <yaml.h>

#define NO_BREAK_SPACE "\xC2\xA0"
#define NO_BREAK_SPACE_HINT "there is a no-break space here, which YAML takes for a letter; type an ordinary space"

/* `problem` and `context` are the parser's two marks as byte offsets. */
void diagnose_syntax(const yaml_parser_t *parser, const struct source_text *source, size_t problem, size_t context,
                     struct diagnostics *diagnostics);

/* Whether the text stops inside "(" or a type's "<", as an expression does that YAML cut at a comma or colon. */
bool is_cut_short(const char *text);
