#include "core/text/base64.h"

char *base64_encode(char *out, struct str bytes) {
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *in = (const uint8_t *)bytes.data;
    for (size_t i = 0; i < bytes.length; i += 3, out += 4) {
        size_t left = bytes.length - i;
        uint32_t group = (uint32_t)in[i] << 16 | (left > 1 ? (uint32_t)in[i + 1] << 8 : 0) | (left > 2 ? in[i + 2] : 0);
        out[0] = alphabet[group >> 18];
        out[1] = alphabet[group >> 12 & 63];
        out[2] = (char)(left > 1 ? alphabet[group >> 6 & 63] : '=');
        out[3] = (char)(left > 2 ? alphabet[group & 63] : '=');
    }
    return out;
}

/* -1 outside the alphabet. */
static int six_bits(char byte) {
    if (byte >= 'A' && byte <= 'Z') return byte - 'A';
    if (byte >= 'a' && byte <= 'z') return byte - 'a' + 26;
    if (byte >= '0' && byte <= '9') return byte - '0' + 52;
    if (byte == '+') return 62;
    return byte == '/' ? 63 : -1;
}

static char *decode(char *out, struct str text, bool lenient) {
    uint32_t bits = 0;
    size_t count = 0, padding = 0;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        int value = six_bits(byte);
        if (value >= 0) {
            if (padding) return NULL;
            bits = bits << 6 | (uint32_t)value;
            count++;
            if (count % 4 != 1) *out++ = (char)(bits >> (count % 4 ? 8 - 2 * (count % 4) : 0));
        } else if (byte == '=') {
            padding++;
        } else if (!lenient && byte != ' ' && (byte < '\t' || byte > '\r')) {
            return NULL;
        }
    }
    size_t missing = (4 - count % 4) % 4;
    if (missing == 3) return NULL;
    return padding == 0 || padding == missing || (lenient && missing && padding > missing) ? out : NULL;
}

char *base64_decode(char *out, struct str text) { return decode(out, text, false); }
char *base64_decode_lenient(char *out, struct str text) { return decode(out, text, true); }
