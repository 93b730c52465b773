/* What the tests of values share: seeded numbers, and text in blocks of its exact size for the sanitizer to guard. */
#pragma once

#include "core/base/arena.h"
#include "core/base/memory.h"
#include "core/base/str.h"
#include "core/text/snippet.h"
#include "tests/unit/unit.h"

/* For long loops: unlike ck_assert, it costs no system call when it holds. */
#define REQUIRE(condition, ...)                                                                                        \
    do {                                                                                                               \
        if (!(condition)) ck_abort_msg(__VA_ARGS__);                                                                   \
    } while (0)

/* One test for all rows of a table, since a sanitized process for each takes far longer than these rows do. */
#define TEST_ROWS(test, table)                                                                                         \
    static void test##_row(size_t row);                                                                                \
    START_TEST(test) {                                                                                                 \
        for (size_t row = 0; row < COUNT_OF(table); row++) test##_row(row);                                            \
    }                                                                                                                  \
    END_TEST                                                                                                           \
    static void test##_row(size_t row)

/* Comparisons that name the row. Either text may be NULL. */
static inline void expect_text(size_t row, const char *got, const char *want) {
    REQUIRE(got && want ? strcmp(got, want) == 0 : got == want, "row %zu: got %s, want %s", row, got ? got : "NULL",
            want ? want : "NULL");
}

static inline void expect_number(size_t row, long long got, long long want) {
    REQUIRE(got == want, "row %zu: got %lld, want %lld", row, got, want);
}

/* Each test is a process of its own, so each gets the same numbers on every run. */
static inline uint64_t seeded_bits(void) {
    static uint64_t state = 20260301;
    uint64_t bits = state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline int64_t seeded_between(int64_t low, int64_t high) {
    return low + (int64_t)(seeded_bits() % (uint64_t)(high - low + 1));
}

#define SEEDED_ITEM(array) ((array)[seeded_bits() % COUNT_OF(array)])

/* A copy with no NUL and no readable byte after it. It lasts until the next call. */
static inline struct str bare_bytes(struct str text) {
    static char *block;
    mem_free(block);
    block = text.length ? mem_alloc(text.length) : NULL;
    if (block) memcpy(block, text.data, text.length);
    return (struct str){block, text.length};
}

static inline struct str bare(const char *text) { return bare_bytes(str_of(text)); }

static inline const char *ended(const char *start, char *end) {
    *end = '\0';
    return start;
}

/* The text that a `_put` function writes into `room`. */
#define PUT(room, function, ...) ended(room, function(room, __VA_ARGS__))

/* Stands for "does not parse" in tables. */
#define REFUSED (INT64_MIN + 1)

/* The text as if it were the first line of a file. */
static inline struct snippet placed(const char *text, struct arena *arena) {
    size_t length = strlen(text);
    struct pos *where = ARENA_ARRAY(arena, struct pos, length + 1);
    for (size_t i = 0; i <= length; i++) where[i] = (struct pos){"t.yaml", 1, (int)i + 1};
    return (struct snippet){text, where};
}
