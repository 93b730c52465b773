/* ${VAR}, ${VAR:-default} and ${file:PATH}, expanded after parsing so that a value cannot change the file's shape. */
#pragma once

#include "config/node.h"

/* Rewrites the scalar. Each byte of a variable's value takes the place of its '$', and the snippet lists them. */
void expand_variables(struct node *node, struct arena *arena, struct diagnostics *diagnostics);
