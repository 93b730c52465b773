#include "connectors/common/lake/vector_writer.h"

#include "connectors/common/lake/deleted_rows.h"
#include "connectors/common/lake/file_writer.h"
#include "core/os/mutex.h"

bool vector_writer_add(struct vector_writer *writer, const struct row_marks *marks, struct deletion_vector *vector,
                       struct error *err) {
    AUTO_BUFFER struct buffer bitmap = {0}, bytes = {0};
    deleted_rows_write(marks, &bitmap);
    HOLD_MUTEX(&writer->lock);
    /* The log has only 32 bits for an offset. */
    if (writer->next.offset >= LAKE_FILE_BYTES && !vector_writer_finish(writer, err)) return false;
    if (!writer->upload) {
        writer->name = writer->format->begin_vectors(&writer->next, &bytes, writer->written->arena);
        writer->upload = storage_upload_begin(writer->storage, writer->name, UPLOAD_NEW);
    }
    *vector = writer->next;
    vector->size = (int64_t)bitmap.length;
    vector->cardinality = marks->count;
    size_t start = bytes.length;
    writer->format->append_vector(&bytes, buffer_str(&bitmap));
    writer->next.offset += (int64_t)(bytes.length - start);
    return storage_upload_append(writer->upload, buffer_str(&bytes), err);
}

bool vector_writer_finish(struct vector_writer *writer, struct error *err) {
    if (!writer->upload) return true;
    if (!storage_upload_finish(&writer->upload, 1, err)) return false;
    lake_files_add(writer->written, &(struct lake_file){writer->name, .size = writer->next.offset});
    storage_upload_free(writer->upload);
    writer->upload = NULL;
    return true;
}
