#include "core/text/encoding.h"

#include "core/base/buffer.h"
#include "core/base/memory.h"

#include <errno.h>
#include <iconv.h>
#include <strings.h>

struct transcoder {
    iconv_t iconv;
    size_t unit; /* Bytes in a code unit. So many are skipped after an invalid one. */
};

bool encoding_is_utf8(const char *name) { return strcasecmp(name, "UTF-8") == 0 || strcasecmp(name, "UTF8") == 0; }

bool encoding_is_known(const char *name) {
    /* To iconv, no name means the locale's, and a slash starts options that drop characters. */
    struct transcoder *transcoder = name[0] && !strchr(name, '/') ? transcoder_new(name, &(struct error){0}) : NULL;
    bool is_known = transcoder != NULL;
    transcoder_free(transcoder);
    return is_known;
}

const char *undecodable_message(const char *encoding, struct arena *arena) {
    return arena_printf(arena, "the record has bytes that are not valid %s; check the data, and the option encoding",
                        encoding);
}

struct transcoder *transcoder_new(const char *encoding, struct error *err) {
    /* `latin-1` is Python's spelling, which the C library lacks. */
    iconv_t opened = iconv_open("UTF-8", strcasecmp(encoding, "latin-1") == 0 ? "ISO-8859-1" : encoding);
    if ((intptr_t)opened == -1) {
        /* The C library reports a module that it could not open, for any reason, as a conversion that it lacks. */
        error_set(
            err, ERR_TRANSIENT,
            "cannot load the C library's converter for %s; install its gconv modules, or raise the limit on open files",
            encoding);
        return NULL;
    }
    struct transcoder *transcoder = mem_alloc(sizeof(*transcoder));
    *transcoder = (struct transcoder){opened, 1};
    /* Four zero bytes are one character in UTF-32, two in UTF-16, and four in an encoding whose unit is a byte. */
    char zeros[2 * TRANSCODE_ROOM];
    size_t count = transcode(transcoder, &STR("\0\0\0\0"), true, zeros, sizeof zeros);
    if (count == 1 || count == 2) transcoder->unit = 4 / count;
    return transcoder;
}

void transcoder_free(struct transcoder *transcoder) {
    if (!transcoder) return;
    iconv_close(transcoder->iconv);
    mem_free(transcoder);
}

size_t transcode(struct transcoder *transcoder, struct str *input, bool final, char *out, size_t room) {
    char *in = (char *)input->data, *next = out;
    size_t left = input->length;
    while (left && room >= TRANSCODE_ROOM) {
        /* Half is kept back for UNDECODABLE, or a letter that iconv holds in case an accent follows. */
        size_t usable = room - TRANSCODE_ROOM / 2;
        int failure = iconv(transcoder->iconv, &in, &left, &next, &usable) == (size_t)-1 ? errno : 0;
        room = usable + TRANSCODE_ROOM / 2;
        if (!failure || failure == E2BIG || (failure == EINVAL && !final)) break;
        *next++ = UNDECODABLE;
        room--;
        in += MIN(left, transcoder->unit);
        left -= MIN(left, transcoder->unit);
    }
    if (final && !left) iconv(transcoder->iconv, NULL, NULL, &next, &room);
    *input = (struct str){in, left};
    return (size_t)(next - out);
}

struct str transcode_whole(struct transcoder *transcoder, struct str text, struct arena *arena) {
    struct buffer out = {.arena = arena};
    do {
        size_t room = 2 * text.length + TRANSCODE_ROOM;
        char *at = buffer_reserve(&out, room);
        out.length += transcode(transcoder, &text, true, at, room);
    } while (text.length);
    return buffer_str(&out);
}
