#include "core/text/hex.h"

char *hex_encode(char *out, struct str bytes, const char *digits) {
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        *out++ = digits[byte >> 4];
        *out++ = digits[byte & 15];
    }
    return out;
}

struct str hex_text(struct arena *arena, struct str bytes, const char *digits) {
    char *text = arena_alloc(arena, 2 * bytes.length + 1);
    *hex_encode(text, bytes, digits) = '\0';
    return (struct str){text, 2 * bytes.length};
}

char *hex_encode_uuid(char *out, const void *bytes) {
    for (size_t i = 0; i < 16; i += 2) {
        if (i >= 4 && i <= 10) *out++ = '-';
        out = hex_encode(out, (struct str){(const char *)bytes + i, 2}, HEX_LOWER);
    }
    return out;
}

struct str hex_decode(struct arena *arena, struct str text) {
    size_t odd = text.length % 2, size = text.length / 2 + odd;
    char *bytes = arena_alloc(arena, size);
    for (size_t i = 0; i < size; i++) {
        int64_t byte = i < odd ? hex_number(text.data, 1) : hex_number(text.data + 2 * i - odd, 2);
        if (byte < 0) return (struct str){0};
        bytes[i] = (char)byte;
    }
    return (struct str){bytes, size};
}
