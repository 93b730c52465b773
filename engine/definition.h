/*
 * How a checkpoint keeps the texts that say what a step's state means, without their secrets. In a stored text, what
 * stood between the delimiters of config/delimited_secrets.h is replaced by "#" and, in the first place only, a
 * fingerprint of it all: PBKDF2 with SHA-256, salted with the checkpoint's id. So the same secrets give the same text,
 * and others give another. This is part of the checkpoint's format.
 *
 * A checkpoint that an earlier release wrote holds such texts in clear. They are recognised and replaced when they are
 * read, and definitions_clean then removes their traces.
 */
#pragma once

#include "engine/report.h"
#include "state/kv.h"

/* What the pipeline file now gives for the texts of one record, with their delimiters. */
struct definitions {
    const char **items;
    size_t count;
};

/*
 * Reads a record of one text, or of several with a NUL after each; a NUL follows it. Those that are among `today` come
 * back as they are there. Any other has no secret to show. `found` may be NULL.
 */
bool definitions_get(struct kv kv, struct str key, struct definitions today, struct arena *arena, struct str *record,
                     bool *found, struct error *err);
bool definitions_put(struct kv kv, struct str key, struct str record, struct error *err);
/*
 * The same as definitions_get for `*stored`, which was read otherwise, and which is only compared with `today` (or
 * NULL) and shown.
 */
bool definition_recall(struct checkpoint *checkpoint, const char *today, struct arena *arena, const char **stored,
                       struct error *err);
/* For a refusal, after the new text: " with another secret" or the like when the two would look alike, or else "". */
const char *definition_difference(const char *stored, const char *today);

/* Call it once every step is open. Commits. A pipeline that `has_secrets` has its checkpoint scrubbed, once. */
bool definitions_clean(struct checkpoint *checkpoint, bool has_secrets, struct reporter *reporter, struct error *err);
/* Whether `today` is `stored` with a type for some `void`. Such a column held only nulls, which are stored alike. */
bool definition_gains_types(const char *stored, const char *today);
