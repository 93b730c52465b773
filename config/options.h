/* An option is declared once: one row parses it, defaults it, checks its range and prints its reference entry. */
#pragma once

#include "config/node.h"

/* The C type of the field at `offset` follows each. A field stays zero when there is no value and no fallback. */
enum option_type {
    OPT_BOOL,     /* bool */
    OPT_INT,      /* int64_t */
    OPT_DURATION, /* int64_t, microseconds */
    OPT_SIZE,     /* int64_t, bytes */
    OPT_CHOICE,   /* int or an enum: the index in `choices` */
    OPT_VARIANT,  /* struct option_choice: names a variant, whose own options then stand beside this one */
    OPT_STRING,   /* const char * */
    OPT_PATH,     /* const char *, absolute and tidy; a relative one starts at the pipeline file's folder */
    OPT_SNIPPET,  /* struct snippet: an expression, a schema or a name, for errors that point inside it */
    OPT_LIST,     /* struct snippet_list: a list, or one string split at commas outside brackets and quotes */
    OPT_MAP,      /* const struct node *: a mapping of the user's own keys to scalars */
    OPT_NODE,     /* const struct node *: any shape; the owner checks it */
    OPT_SECTION,  /* const void *: a mapping read by `table` into a new struct of `size` bytes */
    OPT_GROUP,    /* No key of its own: the options of `table` stand beside these, and fill the struct at `offset` */
};

struct snippet_list {
    const struct snippet *items;
    size_t count;
};

/* One value of an OPT_VARIANT option, such as `csv` of `format`. */
struct option_variant {
    const char *name, *doc;
    const struct option_def *table; /* Its options, which may be NULL. Each row is an OPT_GROUP. */
    size_t size;                    /* Of the struct that they fill. */
    const void *type;               /* What the name stands for. */
    char refusal[80];               /* Why it is not offered in this place; empty if it is. */
};

struct option_choice {
    const void *type; /* The variant's; NULL when none was named. */
    void *options;    /* Filled from the variant's table. */
    const struct option_def *def, *table;
    const char *name;
};

/*
 * An OPT_GROUP row has a `name` too, as its heading in the reference. A table ends with a row without a name, usually
 * {0}. If that row has a `table`, it is a group that the reference leaves out: its options are read only so that the
 * owner can say why it refuses them.
 */
struct option_def {
    const char *name;
    enum option_type type;
    size_t offset;
    bool required;
    bool secret;                                    /* A password or the like. */
    const char *fallback;                           /* The default, as a user would write it. */
    int64_t min, max;                               /* For numbers, durations and sizes. A max of 0 means none. */
    const char *const *choices;                     /* Ends with NULL. */
    struct option_variant (*variant)(size_t index); /* Gives a NULL `name` after the last. */
    const struct option_def *table;
    size_t size;
    const char *doc; /* Markdown, in whole sentences. */
};

struct option_set {
    const struct option_def *table;
    void *target; /* Zeroed. */
};

/*
 * Fills the targets from `map`; NULL or a null node counts as empty. A key that no table knows is an error with the
 * nearest name. `what` names the owner in messages: "source 'clicks'". Reports every problem, and returns whether
 * there was none.
 */
bool options_read(const struct node *map, const char *what, const struct option_set *sets, size_t set_count,
                  struct arena *arena, struct diagnostics *diagnostics);

/*
 * options_read accepts the keys of every variant on offer, but reads only those of the chosen one. This diagnoses the
 * others, and returns whether there was none.
 */
bool options_refuse_foreign(const struct node *map, const struct option_choice *choice,
                            struct diagnostics *diagnostics);
/* The row of the option `name` in sets that options_read has filled, with its value in `*field`; or NULL. */
const struct option_def *options_find(const struct option_set *sets, size_t set_count, const char *name,
                                      const void **field);
/* The values of an OPT_CHOICE or OPT_VARIANT, ended by NULL. With `option`, only the variants that have that one. */
const char *const *option_choices(const struct option_def *def, const char *option, struct arena *arena);
/* The same as "json, csv or text". */
const char *option_choices_text(const struct option_def *def, const char *option, struct arena *arena);

/* Reads one node as `def` says into `field`: for values that stand under no option, such as a step's. */
bool option_read_value(const struct node *value, const struct option_def *def, void *field, struct arena *arena,
                       struct diagnostics *diagnostics);

/* Splits at commas outside brackets and quotes, and trims each item. Text of only spaces has no items. */
struct snippet_list snippet_split(struct snippet text, struct arena *arena);
/* `path` as OPT_PATH gives it. Without a pipeline file, a relative one starts at the working directory. */
const char *config_path(const char *path, const char *pipeline_file, struct arena *arena);
