/*
 * Whether one pipeline reads what another writes. It goes by the files' own words, because a pipeline whose input does
 * not exist yet has no sinks bound. It uses no network, and takes options that are invalid as absent.
 */
#pragma once

#include "config/node.h"

/* A source, a table or a sink; or a folder that a pipeline fills on the side. */
struct endpoint {
    const char *name, *type;
    const struct node *options;              /* NULL for such a folder. */
    const char *root;                        /* Its path with links resolved, or its URL; NULL when it has none. */
    const struct subscription *subscription; /* A Kafka source's, if it names its topics. */
    bool is_table;
};

struct endpoints {
    struct endpoint *items;
    size_t count;
};

/* `connectors` maps names to options, or is NULL. */
void endpoints_add(struct endpoints *list, const struct node *connectors, bool are_tables, struct arena *arena);
void endpoints_add_folder(struct endpoints *list, const char *path, struct arena *arena);
/* Adds the folders to which these sources move the files that they have read. */
void endpoints_add_archives(struct endpoints *list, const struct node *sources, struct arena *arena);

enum link {
    LINK_NONE,
    LINK_POSSIBLE, /* No name is shared, but a view or a column of topics could join the two. */
    LINK_LIKELY,   /* The names agree, though a server is spelled another way or a glob may leave the files out. */
    LINK_CERTAIN,
};

enum link endpoint_link(const struct endpoint *output, const struct endpoint *input);
