/*
 * One listing of where logs may be: the source's folder, the folders that its links lead to, and those that rotation
 * has moved a log into. log_listing.c lists them and says which files are wanted; rotation.c gives those their tails.
 */
#pragma once

#include "connectors/files/compressed_logs.h"
#include "connectors/files/log_names.h"
#include "connectors/files/tail.h"
#include "connectors/files/warnings.h"
#include "core/base/name_index.h"

enum want {
    WANT_NO,     /* It is read only if it turns out to hold a log that is followed. */
    WANT_IF_NEW, /* It is a rotated log, unless it is from before `since_us`. */
    WANT_YES,
};

/* A file that was listed. */
struct log {
    const char *name;  /* The file name of its rows. Outside the folder: the link's name, or NULL. */
    const char *file;  /* Where it is, past any link: from the root, or absolute. */
    const char *plain; /* `file` without the ending of a compressed file. */
    struct series series;
    struct stamp stamp;      /* For a compressed file, `size` becomes the text's once the file is read. */
    struct stamp compressed; /* That of a compressed file itself; else zeroed. */
    struct tail *tail;       /* NULL while it is not followed. */
    enum want want;
    bool is_live;     /* The glob names it, or a link to it. */
    bool is_unlisted; /* It was deleted or moved out of sight, and is read through its tail's descriptor. */
    bool held;        /* It must not be read just now. */
    int failure;      /* Why it could not be opened, or 0. */
};

struct log_listing {
    struct walker walker;

    /* Set by the owner. */
    const struct folder *folder;
    struct tails *tails;
    struct compressed_logs *compressed;
    struct warnings *warnings;
    struct watch *watch; /* Or NULL. */
    struct arena *arena;
    int64_t settle_us;
    int64_t compressed_settle_us; /* How long a compressed file must be unchanged before it is looked into. */
    int64_t since_us;             /* On the wall clock: what was written before then is not this source's to read. */
    bool skips_existing;          /* The owner will skip what is there, so old files need tails too. */
    bool searches;                /* Every subfolder is listed, to find a log that is missing. */

    struct name_index entered; /* Folders, named as a log's `file` is. */
    bool is_extra;             /* The folder being listed is not the source's own, so its failures get no warning. */
    struct log *logs;
    size_t count;
    size_t listed, unmatched; /* The folder's files, and those of them that the glob leaves out. */
    bool root_missing;
    bool polling;            /* The next change may raise no event. */
    bool unsure;             /* A file moved during the listing, so it is worth repeating. */
    bool misses_log;         /* A log that the last listing found is missing from this one. */
    bool awaits_compression; /* A log that was not found may be in a file that is still being written. */
};

/* Fills `logs`. A file with several names is in it several times. */
bool logs_list(struct log_listing *listing, struct error *err);
/* Adds a log that is not wanted. The texts are copied. The result lasts until the next call. */
struct log *log_add(struct log_listing *listing, const char *name, const char *file, struct stamp stamp);
/* Opens a log's text. -1 when it cannot, with `held` set, and `failure` or the listing's `unsure`. */
int log_open(struct log_listing *listing, struct log *log);
