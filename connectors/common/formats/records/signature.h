/* Recognises, by their first bytes, files that are not plain UTF-8 text. */
#pragma once

#include "connectors/common/formats/compression.h"

/* So many bytes are enough to tell, but for tar and cpio: they take 512, as the first range of any file has. */
#define SIGNATURE_SIZE 10

/* At most one member is set. */
struct signature {
    enum compression compression;
    const char *encoding;
    const char *problem; /* What the file is, since it cannot be read, and what to do about it. */
};

/* `named` is the user's encoding, or NULL; a byte-order mark overrules it. UTF-8 gives a NULL `encoding`. */
struct signature signature_of(struct str start, const char *named);
/* Why text that needs no more unpacking cannot be read, as when it is an archive; or NULL. */
const char *unpacked_text_problem(struct str start);
