/*
 * Avro's container files. A file is cut into stretches of a few whole blocks, which are unpacked and decoded in
 * parallel, so memory depends on the size of a block and not on that of the file. Damage is rejected, never a failure.
 */
#pragma once

#include "connectors/formats/avro/decoder.h"

struct avro_container;
struct avro_stretch;

/* Reads the header. `fd` is borrowed, and `path` must outlive the pieces. `rank` orders the files of a batch. */
struct avro_container *avro_container_open(struct avro_decoder *decoder, int fd, int64_t size, const char *path,
                                           int64_t rank);
/* Stretches that were claimed stay valid. It takes NULL. */
void avro_container_close(struct avro_container *container);
/* Reads the next stretch into `arena`, and sets `*is_last`. One thread at a time. */
struct avro_stretch *avro_container_claim(struct avro_container *container, struct arena *arena, bool *is_last);
/*
 * Any thread: decodes a stretch into piece_emit and piece_reject_record; a file whose schema is news gives neither.
 * Sets `*partly_kept` if some bytes are in no row and no reject. False when piece_emit was.
 */
bool avro_stretch_read(const struct avro_stretch *stretch, struct piece *piece, atomic_bool *partly_kept);
