/* Asks the kernel whether any program has a file open for writing, which no size or time can tell. */
#pragma once

enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };

/* `fd` is open for reading only. There is an answer on a local disk, for the file's owner or with CAP_LEASE. */
enum writers writers_of(int fd, const char *path);
