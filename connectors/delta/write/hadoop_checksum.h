/* On a local disk, Hadoop keeps `.NAME.crc` beside each file that it writes, and refuses a file that does not match. */
#pragma once

#include "connectors/common/storage/storage.h"

/* Before a file that Spark may have written is replaced. */
bool hadoop_checksum_remove(struct storage *storage, const char *name, struct error *err);
/* Deletes a file with its checksum. */
bool hadoop_file_remove(struct storage *storage, const char *name, struct error *err);
