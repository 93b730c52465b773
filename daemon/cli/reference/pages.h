/* What `weir reference` prints. Each comes from the tables that the parsers read, so the two cannot disagree. */
#pragma once

#include "config/options.h"
#include "core/base/buffer.h"

void print_options_markdown(void);
void print_options_man_page(void);
void print_functions_markdown(void);
void print_commands_man_page(void);
void print_bash_completion(void);
void print_json_schema(void);

/* The option's meaning, followed by that of each variant on offer. */
void append_option_doc(struct buffer *out, const struct option_def *def);
