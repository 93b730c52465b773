/* Turns the bytes of a file that is compressed, in another encoding, or both, into UTF-8, in bounded memory. */
#pragma once

#include "connectors/common/formats/compression.h"
#include "core/base/error.h"

struct unpacker;

/* `encoding` is the user's, or NULL; the text's byte-order mark overrules it. */
struct unpacker *unpacker_new(enum compression compression, const char *encoding);
void unpacker_free(struct unpacker *unpacker);
/* As decompressor_window_bytes. */
size_t unpacker_window_bytes(const struct unpacker *unpacker);

struct unpacked {
    size_t length;
    bool more;            /* The room ran out: call again with what is left of the input. */
    const char *encoding; /* That the text was in; NULL for UTF-8. */
    const char *problem;  /* Why the text ends here although the file does not. It lasts as long as the unpacker. */
    bool failed;          /* The system is at fault, not the data: see `err`. */
};

/* Takes from `*input`. `final` says that the file ends with it. `room` is at least TRANSCODE_ROOM. */
struct unpacked unpack(struct unpacker *unpacker, struct str *input, bool final, char *out, size_t room,
                       struct error *err);
