/* Finds the values of secrets in messages, where they may have been escaped or cut short. */
#pragma once

#include "config/node.h"

struct secret_list {
    struct str *items;
    size_t count;
};

/* Copies the secret into the list, unless it is too short to be searched for. */
void secret_list_add(struct secret_list *list, struct str secret, struct arena *arena);
/* The secrets that variables have put into any value of the tree. `node` may be NULL. */
const struct secret_list *secret_list_of(const struct node *node, struct arena *arena);
/* Whether the tree has any such secret, however short. */
bool node_reads_secrets(const struct node *node);

/* The length of the longest secret that `text` starts with, or 0. */
size_t secret_list_match(const struct secret_list *list, const char *text);
/* `text` with "***" for each secret: `text` itself when it has none, and otherwise in `arena`. */
const char *secret_list_hide(const struct secret_list *list, const char *text, struct arena *arena);
