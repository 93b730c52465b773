/*
 * A compressed file gives all of its rows or none, but its checksum comes last. Decompressing every file twice would
 * halve the speed, so a source hands on its rows unverified: damage fails the batch, of which nothing is published yet,
 * and the next attempt rejects the file unread. Where a batch cannot be taken back, the file is tested first instead.
 */
#pragma once

#include "connectors/files/reader.h"

/* Decompresses an open input, if it is compressed, and sets its `damage` when that does not end well. */
bool damage_test(struct input *input, const struct cancel *stopping, struct error *err);

/* The damaged files of a batch that failed. Zeroed but for `arena`, it is empty. */
struct damaged_files {
    struct arena *arena;
    struct damaged_file *items;
    size_t count;
};

/* Tests the inputs of a failed batch. Returns whether it found damage that was not known. */
bool damage_find(struct damaged_files *known, const struct reader *reader);
/* Before the input is read: sets its `damage` if that is known. */
void damage_apply_known(const struct damaged_files *known, struct input *input);
