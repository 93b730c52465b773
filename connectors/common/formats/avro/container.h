/*
 * Avro's container files. A file is cut into stretches of a few whole blocks, which are unpacked and decoded in
 * parallel, so memory depends on the size of a block and not on that of the file. Damage is rejected, never a failure.
 */
#pragma once

#include "connectors/common/formats/avro/decoder.h"

#include <sys/types.h>

struct avro_container;
struct avro_stretch;

struct avro_input {
    ssize_t (*read_at)(void *context, void *out, size_t length, int64_t offset, struct error *err); /* As fs_read_at. */
    void *context;
    int64_t size;
    const char *path;            /* It must outlive the pieces. */
    struct named_columns *named; /* May be NULL. */
};

/* Reads the header. `rank` orders the files of a batch. */
struct avro_container *avro_container_open(struct avro_decoder *decoder, struct avro_input input, int64_t rank);
/* Why `read_at` failed, or NULL. Unless the caller gives up, that is rejected as damage is. */
const struct error *avro_container_read_failure(const struct avro_container *container);
/* Stretches that were claimed stay valid. It takes NULL. */
void avro_container_close(struct avro_container *container);
/* Reads the next stretch into `arena`, and sets `*is_last`. One thread at a time. */
struct avro_stretch *avro_container_claim(struct avro_container *container, struct arena *arena, bool *is_last);
/*
 * Any thread: decodes a stretch into piece_emit and piece_reject_record; a file whose schema changes the columns gives
 * neither. Sets `*partly_kept` if some bytes are in no row and no reject. False when piece_emit was, and for a table
 * that would lack them.
 */
bool avro_stretch_read(const struct avro_stretch *stretch, struct piece *piece, atomic_bool *partly_kept);
