/*
 * Finds, for each log that is followed, the file that now holds it. Rotation by rename keeps the inode. Rotation by
 * copy and truncation does not, so a new file takes over a position when its name is a rotated form of the log's and
 * it holds the bytes that were read. All of this must hold up while logrotate is at work.
 */
#pragma once

#include "connectors/files/folder.h"
#include "connectors/files/tail.h"

/* A file of the folder. */
struct log {
    const char *name;
    struct stamp stamp;
    struct tail *tail; /* NULL while it is not followed. */
    bool wanted;       /* The glob names it, or the log that it was rotated from. */
    bool held;         /* It must not be read just now. */
    int failure;       /* Why it could not be opened, or 0. */
};

struct survey {
    const struct folder *folder;
    struct tails *tails;
    int64_t settle_us;
    struct log *logs;
    size_t count;
    bool unsure; /* Something moved meanwhile, or a log was not found: another listing may tell more. */
};

/* Whether the name ends as those of compressed logs do. */
bool is_compressed_name(const char *name);

/* Gives the listed logs their tails, making new ones as needed, and puts them in order, oldest first. */
void survey_match(struct survey *survey);
/* Opens the file that was listed. -1 when it cannot, with `held` set, and `failure` or the survey's `unsure`. */
int survey_open(struct survey *survey, struct log *log);
