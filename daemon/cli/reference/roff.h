/* Prints man pages. Text may have Markdown's `code` and [links](page.md). */
#pragma once

void roff_title(const char *name, int section, const char *summary);
/* A request such as "SH", with its text on the next line. */
void roff_request(const char *request, const char *text);
/* A heading or a term, and the text below it. */
void roff_entry(const char *request, const char *title, const char *text);
/* Lines that are neither filled nor searched for Markdown. */
void roff_example(const char *text);
