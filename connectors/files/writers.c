#include "connectors/files/writers.h"

#include "connectors/files/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

/* A read lease is refused while there is a writer. It is given back at once, since a new writer would wait for it. */
enum writers writers_of(int fd, const char *path) {
    /* Such a writer also raises a signal here. The default one, SIGIO, would end the process; SIGURG is ignored. */
    if (fcntl(fd, F_SETSIG, SIGURG) != 0) return WRITERS_UNKNOWN;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
        (void)fcntl(fd, F_SETLEASE, F_UNLCK);
        return WRITERS_NONE;
    }
    /* NFS and SMB refuse a lease in the same way whenever the server has not delegated the file. */
    return errno == EAGAIN && !watch_misses_changes(path) ? WRITERS_SOME : WRITERS_UNKNOWN;
}
