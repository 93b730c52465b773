#include "core/text/byte_order_mark.h"

const char *byte_order_mark_take(struct str *text, const char *family) {
    /* UTF-32LE's mark starts with UTF-16LE's, so it is tried first. */
    static const struct {
        const char *encoding;
        struct str mark;
    } marks[] = {{"UTF-8", {UTF8_BYTE_ORDER_MARK, 3}},
                 {"UTF-32LE", {"\xff\xfe\0\0", 4}},
                 {"UTF-32BE", {"\0\0\xfe\xff", 4}},
                 {"UTF-16LE", {"\xff\xfe", 2}},
                 {"UTF-16BE", {"\xfe\xff", 2}}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_starts_with(marks[i].encoding, family) && str_take_prefix(text, marks[i].mark))
            return marks[i].encoding;
    return NULL;
}
