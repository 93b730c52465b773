/* The byte-order mark, U+FEFF, with which text may begin. */
#pragma once

#include "core/base/str.h"

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline struct str without_byte_order_mark(struct str utf8) {
    (void)str_take_prefix(&utf8, STR(UTF8_BYTE_ORDER_MARK));
    return utf8;
}

/*
 * Takes a mark off the start of `*text`, and returns iconv's name for its encoding, such as "UTF-16LE"; NULL when there
 * is none. Only encodings whose names start with `family` count: "UTF" for all, or "UTF-16".
 */
const char *byte_order_mark_take(struct str *text, const char *family);
