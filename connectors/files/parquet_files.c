#include "connectors/files/parquet_files.h"

struct partition_file {
    struct staging *staging;
    struct str folder;
    struct parquet_draft *draft;
};

void parquet_files_begin(struct parquet_files *files) {
    parquet_files_clear(files);
    files->writer = parquet_writer_new(files->layout);
    files->folders.arena = arena_new();
}

static bool append_bytes(void *context, struct str bytes, struct error *err) {
    const struct partition_file *file = context;
    return staging_append(file->staging, file->folder, bytes, err);
}

bool parquet_files_append(struct parquet_files *files, struct str folder, const struct parquet_slab *slab,
                          struct error *err) {
    if (!parquet_slab_rows(slab)) return true;
    size_t count = files->folders.count, number = name_index_add(&files->folders, folder);
    if (number == count) {
        struct partition_file *file = ARENA_NEW(files->folders.arena, struct partition_file);
        *file = (struct partition_file){files->staging, files->folders.names[number],
                                        parquet_begin(files->writer, (struct parquet_output){append_bytes, file})};
        ARENA_PUSH(files->folders.arena, files->files, count, file);
    }
    return parquet_append(files->writer, files->files[number]->draft, slab, err);
}

void parquet_files_clear(struct parquet_files *files) {
    parquet_writer_free(files->writer);
    arena_free(files->folders.arena);
    *files = (struct parquet_files){.layout = files->layout, .staging = files->staging};
}
