#include "connectors/delta/write/features.h"

#include "connectors/delta/protocol.h"

/* Those that came before protocols listed their features. */
static const char *const implied[] = {"appendOnly",       "invariants",    "checkConstraints", "changeDataFeed",
                                      "generatedColumns", "columnMapping", "identityColumns"};
/* Of those that weir turns on, the ones that bind readers too. */
static const char *const for_readers[] = {"deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint",
                                          "vacuumProtocolCheck"};

void delta_names_add(struct delta_names *names, const char *name, struct arena *arena) {
    if (delta_names_have(*names, name)) return;
    const char **items = ARENA_ARRAY(arena, const char *, names->count + 1);
    bytes_put(items, names->items, names->count * sizeof *items);
    items[names->count++] = name;
    names->items = items;
}

static int64_t writer_version_for(const char *feature) {
    struct delta_protocol protocol = {1, 1};
    while (protocol.writer_version < DELTA_FEATURES_WRITER && !delta_has_feature(&protocol, feature))
        protocol.writer_version++;
    return protocol.writer_version;
}

static void list_features(struct delta_protocol *protocol, const struct delta_protocol *before,
                          struct delta_names added, struct arena *arena) {
    for (size_t i = 0; i < COUNT_OF(implied); i++)
        if (delta_has_feature(before, implied[i])) delta_names_add(&protocol->writer_features, implied[i], arena);
    for (size_t i = 0; i < added.count; i++) {
        delta_names_add(&protocol->writer_features, added.items[i], arena);
        if (!delta_names_have((struct delta_names){for_readers, COUNT_OF(for_readers)}, added.items[i])) continue;
        delta_names_add(&protocol->reader_features, added.items[i], arena);
        protocol->reader_version = DELTA_FEATURES_READER;
    }
    if (protocol->reader_version == DELTA_FEATURES_READER &&
        delta_names_have(protocol->writer_features, "columnMapping"))
        delta_names_add(&protocol->reader_features, "columnMapping", arena);
}

bool delta_require_features(struct delta_protocol *protocol, struct delta_names features, struct arena *arena) {
    const struct delta_protocol before = *protocol;
    struct delta_names added = {0};
    for (size_t i = 0; i < features.count; i++) {
        const char *name = features.items[i];
        if (strcmp(name, "rowTracking") == 0 || strcmp(name, "clustering") == 0)
            delta_names_add(&features, "domainMetadata", arena);
        if (delta_has_feature(&before, name)) continue;
        delta_names_add(&added, name, arena);
        protocol->writer_version = MAX(protocol->writer_version, writer_version_for(name));
        if (strcmp(name, "columnMapping") == 0) protocol->reader_version = MAX(protocol->reader_version, 2);
    }
    if (added.count && protocol->writer_version == DELTA_FEATURES_WRITER)
        list_features(protocol, &before, added, arena);
    return added.count > 0;
}
