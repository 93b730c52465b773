/* What `weir reference` prints. Each comes from the tables that the parsers read, so the two cannot disagree. */
#pragma once

void print_options_markdown(void);
void print_options_man_page(void);
void print_functions_markdown(void);
void print_commands_man_page(void);
void print_bash_completion(void);
void print_json_schema(void);
