/* What a table declares about its rows, beyond their types. row_rules.h puts it into effect. */
#pragma once

#include "core/base/base.h"

/* A condition that must be true of every row. */
struct lake_check {
    const char *name; /* For messages: "the CHECK constraint 'adult'". */
    const char *sql;
};

/* A column whose value the writer supplies when rows lack it. */
struct lake_supplied {
    size_t column;
    enum { LAKE_DEFAULT, LAKE_GENERATED, LAKE_IDENTITY } kind;
    const char *sql;     /* Of the first two. */
    int64_t start, step; /* The identity value of number k is start + k * step. */
    bool refuses_values; /* An identity that rows may not bring. */
};

/* A CHAR(n) or a VARCHAR(n), at any depth. */
struct lake_length {
    size_t column;
    const size_t *fields; /* From there, the child to take at each depth. */
    size_t depth;
    const char *path; /* For messages. */
    size_t characters;
    bool is_char;
};

struct lake_rules {
    struct lake_check *checks;
    struct lake_supplied *supplied;
    struct lake_length *lengths;
    size_t check_count, supplied_count, length_count;
    int64_t next_identity; /* The first number that no identity column has used. */
    uint64_t digest;       /* Equal when the same rules hold, NOT NULL included, for the same stored columns. */
    const char *damage;    /* NULL, or which rule makes no sense. That stops only writers. */
};

/* Beyond NOT NULL. */
static inline bool lake_has_rules(const struct lake_rules *rules) {
    return rules->check_count || rules->supplied_count || rules->length_count;
}

/* NULL for an ordinary column. */
static inline const struct lake_supplied *lake_supplied_of(const struct lake_rules *rules, size_t column) {
    for (size_t i = 0; i < rules->supplied_count; i++)
        if (rules->supplied[i].column == column) return &rules->supplied[i];
    return NULL;
}

static inline bool lake_refuses_values(const struct lake_rules *rules, size_t column) {
    const struct lake_supplied *supplied = lake_supplied_of(rules, column);
    return supplied && supplied->refuses_values;
}

/* The number of an identity's last value that fits a BIGINT. */
static inline int64_t lake_last_identity(const struct lake_supplied *identity) {
    int128_t room = (int128_t)(identity->step > 0 ? INT64_MAX : INT64_MIN) - identity->start;
    return (int64_t)MIN(room / identity->step, INT64_MAX - 1);
}

static inline int64_t lake_identity_value(const struct lake_supplied *identity, int64_t number) {
    return (int64_t)(identity->start + (int128_t)number * identity->step);
}
