#include "daemon/cli/reference/roff.h"

#include "daemon/service/version.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* In code, dashes and quotes must stay the ASCII ones, so that they can be pasted. */
static void print_escaped(char byte, bool is_code) {
    if (byte == '\\')
        printf("\\e");
    else if (byte == '-' && is_code)
        printf("\\-");
    else if (byte == '\'' && is_code)
        printf("\\(aq");
    else
        putchar(byte);
}

static bool opens_link(const char *at) {
    const char *end = *at == '[' ? strchr(at, ']') : NULL;
    return end && end[1] == '(' && strchr(end, ')');
}

static void roff_line(const char *text) {
    bool is_code = false, is_link = false;
    printf("\\&"); /* A line that starts with a dot would be a request. */
    for (const char *at = text; *at; at++) {
        if (*at == '`') {
            is_code = !is_code;
            printf(is_code ? "\\fB" : "\\fR");
        } else if (!is_code && opens_link(at)) {
            is_link = true;
        } else if (is_link && *at == ']') {
            is_link = false;
            at += strcspn(at, ")");
        } else {
            print_escaped((char)(*at == '\n' ? ' ' : *at),
                          is_code || (at[0] == '-' && (at[1] == '-' || (at > text && at[-1] == '-'))));
        }
    }
    puts(is_code ? "\\fR" : "");
}

void roff_request(const char *request, const char *text) {
    printf(".%s\n", request);
    roff_line(text);
}

void roff_entry(const char *request, const char *title, const char *text) {
    roff_request(request, title);
    roff_line(text);
}

void roff_example(const char *text) {
    printf(".IP\n.EX\n\\&");
    for (const char *at = text; *at; at++) {
        print_escaped(*at, true);
        if (*at == '\n') printf("\\&");
    }
    puts("\n.EE");
}

void roff_title(const char *name, int section, const char *summary) {
    printf(".TH %s %d \"\" \"weir " WEIR_VERSION "\"\n.nr HY 0\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", name, section, name,
           summary);
}
