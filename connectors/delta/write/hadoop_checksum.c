#include "connectors/delta/write/hadoop_checksum.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

bool hadoop_checksum_remove(struct storage *storage, const char *name, struct error *err) {
    if (!storage_has(storage, STORE_POSIX)) return true;
    const char *last = path_name(name);
    AUTO_FREE char *checksum = mem_printf("%.*s.%s.crc", (int)(last - name), name, last);
    return storage_remove(storage, checksum, err);
}

bool hadoop_file_remove(struct storage *storage, const char *name, struct error *err) {
    return hadoop_checksum_remove(storage, name, err) && storage_remove(storage, name, err);
}
