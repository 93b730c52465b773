#include "core/text/percent.h"

#include "core/text/hex.h"
#include "core/text/utf8.h"

static void encode(struct buffer *out, struct str text, const char *kept, bool keeps_utf8) {
    char *end = buffer_reserve(out, 3 * text.length);
    for (size_t i = 0, size; i < text.length; i += MAX(size, 1)) {
        const char *at = text.data + i;
        unsigned byte = (uint8_t)*at;
        if (byte < 0x80)
            size = byte - '0' < 10 || (byte | 0x20) - 'a' < 26 || (byte && strchr(kept, *at));
        else
            size = keeps_utf8 ? utf8_valid_size(at, text.data + text.length) : 0;
        end = size ? bytes_put(end, at, size) : hex_encode(bytes_put(end, "%", 1), (struct str){at, 1}, HEX_UPPER);
    }
    buffer_end_at(out, end);
}

void percent_encode(struct buffer *out, struct str text, const char *kept) { encode(out, text, kept, false); }
void percent_encode_keeping_utf8(struct buffer *out, struct str text, const char *kept) {
    encode(out, text, kept, true);
}

bool percent_decode(struct buffer *out, struct str text, enum percent_dialect dialect) {
    char *end = buffer_reserve(out, text.length);
    bool is_valid = true;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        int64_t escaped = byte == '%' && text.length - i > 2 ? hex_number(text.data + i + 1, 2) : -1;
        if (escaped > 0 || (escaped == 0 && dialect != PERCENT_PATH)) {
            *end++ = (char)escaped;
            i += 2;
        } else {
            *end++ = byte == '+' && dialect == PERCENT_FORM ? (char)' ' : byte;
            is_valid &= byte != '%';
        }
    }
    buffer_end_at(out, end);
    return is_valid;
}
