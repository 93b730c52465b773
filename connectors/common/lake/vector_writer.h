/* Writes the deletion vectors of any number of data files, into one file unless that would grow too large. */
#pragma once

#include "connectors/common/lake/table.h"
#include "core/data/row_marks.h"

#include <pthread.h>

struct vector_writer {
    struct storage *storage;
    const struct lake_format *format;
    struct lake_files *written; /* Gets each file when it is finished. */

    /* The rest is private. */
    pthread_mutex_t lock;
    struct storage_upload *upload; /* NULL until there is a vector. */
    const char *name;
    struct deletion_vector next;
};

static inline struct vector_writer vector_writer_of(struct storage *storage, const struct lake_format *format,
                                                    struct lake_files *written) {
    return (struct vector_writer){storage, format, written, PTHREAD_MUTEX_INITIALIZER};
}
/* A file that was not finished is abandoned. */
static inline void vector_writer_close(struct vector_writer *writer) { storage_upload_free(writer->upload); }

/* Any thread. The strings of `vector` are in the arena of `written`, which nothing else may use meanwhile. */
bool vector_writer_add(struct vector_writer *writer, const struct row_marks *marks, struct deletion_vector *vector,
                       struct error *err);
/* Makes the vectors durable. */
bool vector_writer_finish(struct vector_writer *writer, struct error *err);
