#include "connectors/delta/snapshot.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/sameness.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"

/* The files that make up a version: a checkpoint, if there is one, and every commit after it. */
struct segment {
    const struct delta_log_file *checkpoint;
    int64_t version; /* -1 when there is no table. */
    const char *last_name;
};

static int64_t first_commit(const struct segment *segment) {
    return segment->checkpoint ? segment->checkpoint->version + 1 : 0;
}

/* The first version of the segment that is not listed, or -1. */
static int64_t choose_segment(struct delta_listing listing, int64_t version, struct segment *segment) {
    *segment = (struct segment){delta_listing_checkpoint(listing, version)};
    if (segment->checkpoint) segment->last_name = segment->checkpoint->name;
    int64_t next = first_commit(segment);
    for (size_t i = 0; i < listing.count; i++) {
        const struct delta_log_file *file = &listing.files[i];
        if (file->kind != DELTA_LOG_COMMIT || file->version < next - 1 || file->version > version) continue;
        if (file->version > next) return next;
        next = file->version + 1;
        segment->last_name = file->name;
    }
    segment->version = next - 1;
    return version == DELTA_LATEST || version == segment->version ? -1 : next;
}

static bool fail_as_missing(struct storage *storage, int64_t missing, int64_t version, struct error *err) {
    AUTO_FREE char *path = storage_path(storage, DELTA_LOG_FOLDER);
    if (version == DELTA_LATEST)
        return error_set(err, ERR_FATAL, "the table's log is damaged: %s lacks the commit of version %" PRId64, path,
                         missing);
    return error_set(err, ERR_FATAL,
                     "version %" PRId64 " of the table cannot be read: %s lacks the commit of version %" PRId64,
                     version, path, missing);
}

static bool list_segment(struct storage *storage, int64_t version, int64_t hint, struct arena *arena,
                         struct segment *segment, struct error *err) {
    /* A listing can miss a commit that is made meanwhile and show a later one, so a gap is looked at twice. */
    for (int64_t from = hint <= version ? MAX(hint, 0) : 0, gaps = 0;; from = 0) {
        struct delta_listing listing;
        if (!delta_log_list(storage, from, arena, &listing, err)) return false;
        int64_t missing = choose_segment(listing, version, segment);
        if (missing < 0 && (segment->checkpoint || !from)) return true;
        if (!from && gaps++) return fail_as_missing(storage, missing, version, err);
    }
}

struct replay {
    struct storage *storage;
    unsigned kinds;
    delta_visitor *visit;
    void *context;
    struct name_index seen; /* The keys of the actions in commits. */
    struct arena *scratch;
    struct str root;
    bool in_checkpoint;
};

const char *delta_file_key(struct str root, const struct lake_file *file, struct arena *arena) {
    const char *name = lake_path_decode(arena, file->path);
    if (strncmp(name, root.data, root.length) == 0 && name[root.length] == '/') name += root.length + 1;
    const struct deletion_vector *vector = &file->vector;
    if (!vector->storage_type) return arena_printf(arena, "f%s", name);
    return arena_printf(arena, "v%s%s@%" PRId64 " %s", vector->storage_type, vector->location, vector->offset, name);
}

/* Actions with the same key replace one another. */
static struct str key_of(const struct replay *replay, const struct delta_action *action) {
    struct arena *arena = replay->scratch;
    switch (action->kind) {
    case DELTA_TXN: return str_of(arena_printf(arena, "t%s", action->txn.app_id));
    case DELTA_DOMAIN: return str_of(arena_printf(arena, "d%s", action->domain.name));
    case DELTA_METADATA: return STR("m");
    case DELTA_PROTOCOL: return STR("p");
    default: break;
    }
    return str_of(delta_file_key(replay->root, &action->file, arena));
}

static bool visit_unless_replaced(void *context, const struct delta_action *action, struct error *err) {
    struct replay *replay = context;
    bool is_file = action->kind == DELTA_ADD || action->kind == DELTA_REMOVE;
    unsigned same_key_kinds = is_file ? 1U << DELTA_ADD | 1U << DELTA_REMOVE : 1U << action->kind;
    if (action->kind > DELTA_DOMAIN || !(replay->kinds & same_key_kinds)) return true;
    arena_reset(replay->scratch);
    struct str key = key_of(replay, action);
    if (name_index_has(&replay->seen, key)) return true;
    if (!replay->in_checkpoint) name_index_add(&replay->seen, key);
    if (!(replay->kinds & 1U << action->kind) || (action->kind == DELTA_DOMAIN && action->domain.removed)) return true;
    if (action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL) replay->kinds &= ~same_key_kinds;
    return replay->visit(replay->context, action, err);
}

/* Newest first, so that the first action with a key is the one that counts. */
static bool replay_segment(struct storage *storage, const struct segment *segment, unsigned kinds, delta_visitor *visit,
                           void *context, struct error *err) {
    AUTO_ARENA struct arena *keys = arena_new();
    AUTO_ARENA struct arena *scratch = arena_new();
    AUTO_FREE char *root = storage_path(storage, "");
    struct replay replay = {storage, kinds, visit, context, {.arena = keys}, scratch, str_of(root)};
    for (int64_t version = segment->version; version >= first_commit(segment) && replay.kinds; version--) {
        bool found;
        if (!delta_commit_visit(storage, version, visit_unless_replaced, &replay, &found, err)) return false;
        if (!found) return fail_as_missing(storage, version, segment->version, err);
    }
    replay.in_checkpoint = true;
    return !segment->checkpoint || !replay.kinds ||
           delta_checkpoint_read(storage, segment->checkpoint, replay.kinds, visit_unless_replaced, &replay, err);
}

bool delta_replay(struct storage *storage, int64_t version, unsigned kinds, delta_visitor *visit, void *context,
                  struct error *err) {
    if (version < 0) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    int64_t hint;
    if (!delta_log_hint(storage, &hint, err)) return false;
    struct delta_log_file hinted = {arena_printf(arena, DELTA_CHECKPOINT_NAME, hint), hint,
                                    .kind = DELTA_LOG_CHECKPOINT, .part = 1, .parts = 1};
    struct storage_entry entry = {0};
    bool found = false;
    if (hint >= 0 && hint <= version && version != DELTA_LATEST &&
        !storage_stat(storage, hinted.name, &entry, &found, err))
        return false;
    hinted.size = entry.size;
    struct segment segment = {&hinted, version};
    return ((found && entry.size) || list_segment(storage, version, hint, arena, &segment, err)) &&
           replay_segment(storage, &segment, kinds, visit, context, err);
}

struct file_listing {
    lake_file_visitor *visit;
    void *context;
};

static bool visit_file(void *context, const struct delta_action *action, struct error *err) {
    const struct file_listing *listing = context;
    return listing->visit(listing->context, &action->file, err);
}

bool delta_list_files(struct storage *storage, int64_t version, lake_file_visitor *visit, void *context,
                      struct error *err) {
    return delta_replay(storage, version, 1U << DELTA_ADD, visit_file, &(struct file_listing){visit, context}, err);
}

struct snapshot {
    struct delta_snapshot base;
    struct arena *arena;            /* Of the protocol, the metadata and the schema. */
    char *last_name;                /* The newest file of its version; NULL when that could not be looked at. */
    struct storage_entry last_file; /* That file, as it was when the version was read. */
    struct delta_actions domains;   /* The live ones, in an arena of their own. */
};

void delta_snapshot_free(struct delta_snapshot *base) {
    struct snapshot *snapshot = (struct snapshot *)base;
    if (!snapshot) return;
    arena_free(snapshot->arena);
    arena_free(snapshot->domains.arena);
    mem_free(snapshot->last_name);
    mem_free(snapshot);
}

/* Takes the protocol and the metadata that the commit has. A failure changes nothing. */
static bool define(struct snapshot *snapshot, const struct delta_commit *commit, struct error *err) {
    const struct delta_action *new_protocol = delta_commit_find(commit, DELTA_PROTOCOL);
    const struct delta_action *new_metadata = delta_commit_find(commit, DELTA_METADATA);
    if (!new_protocol && !new_metadata && snapshot->base.schema) return true;
    const struct delta_protocol *protocol = new_protocol ? &new_protocol->protocol : snapshot->base.protocol;
    const struct delta_metadata *metadata = new_metadata ? &new_metadata->metadata : snapshot->base.metadata;
    AUTO_FREE char *root = storage_path(snapshot->base.storage, "");
    if (!protocol || !metadata)
        return error_set(err, ERR_FATAL, "the log of the table %s is damaged: it has no `%s`", root,
                         protocol ? "metaData" : "protocol");
    struct arena *arena = arena_new();
    const struct lake_schema *schema =
        delta_check_readable(protocol, err) ? delta_schema_parse(protocol, metadata, arena, err) : NULL;
    if (!schema) {
        arena_free(arena);
        return error_prefix(err, "%s", root);
    }
    if (new_protocol || !delta_same_metadata(&snapshot->base, metadata, schema))
        snapshot->base.defined_since = commit->version;
    snapshot->base.protocol =
        &delta_action_copy(arena, &(struct delta_action){DELTA_PROTOCOL, .protocol = *protocol})->protocol;
    snapshot->base.metadata =
        &delta_action_copy(arena, &(struct delta_action){DELTA_METADATA, .metadata = *metadata})->metadata;
    snapshot->base.schema = schema;
    arena_free(snapshot->arena);
    snapshot->arena = arena;
    return true;
}

static const struct delta_domain *find_domain(const struct delta_action *actions, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (actions[i].kind == DELTA_DOMAIN && strcmp(actions[i].domain.name, name) == 0) return &actions[i].domain;
    return NULL;
}

const char *delta_snapshot_domain(const struct delta_snapshot *base, const char *name) {
    const struct delta_actions *domains = &((const struct snapshot *)base)->domains;
    const struct delta_domain *domain = find_domain(domains->items, domains->count, name);
    return domain ? domain->configuration : NULL;
}

static void note_domains(struct snapshot *snapshot, const struct delta_commit *commit) {
    if (!delta_commit_find(commit, DELTA_DOMAIN)) return;
    struct delta_actions old = snapshot->domains;
    snapshot->domains = (struct delta_actions){arena_new()};
    for (size_t i = 0; i < old.count; i++)
        if (!find_domain(commit->actions, commit->count, old.items[i].domain.name))
            delta_actions_add(&snapshot->domains, &old.items[i]);
    for (size_t i = 0; i < commit->count; i++)
        if (commit->actions[i].kind == DELTA_DOMAIN && !commit->actions[i].domain.removed)
            delta_actions_add(&snapshot->domains, &commit->actions[i]);
    arena_free(old.arena);
}

static void note_last_file(struct snapshot *snapshot, const char *name) {
    struct error ignored; /* The next update loads the table afresh. */
    bool found;
    mem_free(snapshot->last_name);
    bool there = storage_stat(snapshot->base.storage, name, &snapshot->last_file, &found, &ignored) && found;
    snapshot->last_name = there ? mem_strdup(name) : NULL;
}

static bool keep_action(void *list, const struct delta_action *action, struct error *err) {
    (void)err;
    delta_actions_add(list, action);
    return true;
}

static bool load(struct snapshot *snapshot, int64_t version, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct storage *storage = snapshot->base.storage;
    struct segment segment;
    int64_t hint;
    if (!delta_log_hint(storage, &hint, err) || !list_segment(storage, version, hint, arena, &segment, err))
        return false;
    snapshot->base.version = segment.version;
    snapshot->base.checkpoint_version = first_commit(&segment) - 1;
    if (segment.version < 0) return true;
    note_last_file(snapshot, segment.last_name);
    struct delta_actions found = {arena};
    unsigned kinds = 1U << DELTA_PROTOCOL | 1U << DELTA_METADATA | 1U << DELTA_DOMAIN;
    if (!replay_segment(storage, &segment, kinds, keep_action, &found, err)) return false;
    const struct delta_commit state = {segment.version, found.items, found.count};
    note_domains(snapshot, &state);
    return define(snapshot, &state, err);
}

struct delta_snapshot *delta_snapshot_load(struct storage *storage, int64_t version, struct error *err) {
    struct snapshot *snapshot = mem_zalloc(sizeof *snapshot);
    snapshot->base =
        (struct delta_snapshot){.version = -1, .checkpoint_version = -1, .storage = storage, .in_commit_time_us = -1};
    if (version < 0 || load(snapshot, version, err)) return &snapshot->base;
    delta_snapshot_free(&snapshot->base);
    return NULL;
}

bool delta_snapshot_apply(struct delta_snapshot *base, const struct delta_commit *commit, struct error *err) {
    ASSERT(commit->version == base->version + 1);
    struct snapshot *snapshot = (struct snapshot *)base;
    if (!define(snapshot, commit, err)) return false;
    note_domains(snapshot, commit);
    base->version = commit->version;
    AUTO_ARENA struct arena *arena = arena_new();
    base->in_commit_time_us = delta_commit_info(commit, arena).in_commit_time_us;
    note_last_file(snapshot, arena_printf(arena, DELTA_COMMIT_NAME, commit->version));
    return true;
}

bool delta_snapshot_next(const struct delta_snapshot *base, struct arena *arena, struct delta_commit *commit,
                         enum delta_next *next, struct error *err) {
    const struct snapshot *snapshot = (const struct snapshot *)base;
    struct storage_entry now;
    bool found, is_unchanged = false;
    if (!delta_commit_read(base->storage, base->version + 1, arena, commit, &found, err)) return false;
    /* Clean-up goes from old to new, so if the last file is still there afterwards, no commit was missed. */
    if (snapshot->last_name && !storage_stat(base->storage, snapshot->last_name, &now, &is_unchanged, err))
        return false;
    is_unchanged = is_unchanged && now.size == snapshot->last_file.size &&
                   now.modified_us == snapshot->last_file.modified_us && now.version == snapshot->last_file.version;
    *next = !is_unchanged && (base->version >= 0 || !found) ? DELTA_NEEDS_LISTING : found ? DELTA_MOVED : DELTA_CURRENT;
    return true;
}

static bool reload(struct snapshot *snapshot, bool *reloaded, struct error *err) {
    struct snapshot *fresh = (struct snapshot *)delta_snapshot_load(snapshot->base.storage, DELTA_LATEST, err);
    if (!fresh) return false;
    *reloaded = snapshot->base.version >= 0 || fresh->base.version >= 0;
    struct snapshot old = *snapshot;
    *snapshot = *fresh;
    *fresh = old;
    delta_snapshot_free(&fresh->base);
    return true;
}

bool delta_snapshot_update(struct delta_snapshot *snapshot, delta_visitor *visit, void *context, bool *reloaded,
                           struct error *err) {
    *reloaded = false;
    AUTO_ARENA struct arena *arena = arena_new();
    for (;; arena_reset(arena)) {
        struct delta_commit commit;
        enum delta_next next;
        if (!delta_snapshot_next(snapshot, arena, &commit, &next, err)) return false;
        if (next != DELTA_MOVED) return next == DELTA_CURRENT || reload((struct snapshot *)snapshot, reloaded, err);
        if (!delta_snapshot_apply(snapshot, &commit, err)) return false;
        for (size_t i = 0; visit && i < commit.count; i++)
            if (!visit(context, &commit.actions[i], err)) return false;
    }
}
