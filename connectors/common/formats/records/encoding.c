#include "connectors/common/formats/records/encoding.h"

#include "core/base/buffer.h"
#include "core/base/memory.h"

#include <errno.h>
#include <iconv.h>
#include <strings.h>

struct transcoder {
    iconv_t iconv;
    size_t unit; /* Bytes to skip after a mistake, so that the next character is read right. */
};

bool encoding_is_utf8(const char *name) { return strcasecmp(name, "UTF-8") == 0 || strcasecmp(name, "UTF8") == 0; }

static bool open_iconv(const char *name, bool is_backward, iconv_t *opened) {
    if (strcasecmp(name, "latin-1") == 0) name = "ISO-8859-1"; /* Python's spelling, which the C library lacks. */
    *opened = is_backward ? iconv_open(name, "UTF-8") : iconv_open("UTF-8", name);
    return (intptr_t)*opened != -1;
}

bool encoding_is_known(const char *name) {
    iconv_t opened;
    /* To iconv, no name means the locale's, and a slash starts options that drop characters. */
    if (!name[0] || strchr(name, '/') || !open_iconv(name, false, &opened)) return false;
    iconv_close(opened);
    return true;
}

const char *undecodable_message(const char *encoding, struct arena *arena) {
    return arena_printf(arena, "the record has bytes that are not valid %s; check the data, and the option encoding",
                        encoding);
}

/* What a second line break adds to the first, which may come with a byte-order mark. */
static size_t code_unit_size(iconv_t backward) {
    size_t size = 1;
    for (int i = 0; i < 2; i++) {
        char line_break = '\n', written[TRANSCODE_ROOM], *in = &line_break, *out = written;
        size_t left = 1, room = sizeof(written);
        if (iconv(backward, &in, &left, &out, &room) != (size_t)-1) size = MAX(sizeof(written) - room, 1);
    }
    return size;
}

struct transcoder *transcoder_new(const char *encoding, struct error *err) {
    iconv_t backward, forward;
    bool has_backward = open_iconv(encoding, true, &backward);
    struct transcoder *transcoder = NULL;
    if (has_backward && open_iconv(encoding, false, &forward)) {
        transcoder = mem_alloc(sizeof(*transcoder));
        *transcoder = (struct transcoder){forward, code_unit_size(backward)};
    } else {
        /* The C library reports a module that it could not open, for any reason, as a conversion that it lacks. */
        error_set(
            err, ERR_TRANSIENT,
            "cannot load the C library's converter for %s; install its gconv modules, or raise the limit on open files",
            encoding);
    }
    if (has_backward) iconv_close(backward);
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
