/* The few definitions that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

__extension__ typedef __int128 int128_t;
__extension__ typedef unsigned __int128 uint128_t;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Each operand is evaluated once. The temporaries are numbered, so that nested uses do not shadow each other. */
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, op, b, number) CHOOSE_NUMBERED(a, op, b, number)
#define CHOOSE_NUMBERED(a, op, b, number)                                                                              \
    __extension__({                                                                                                    \
        __typeof__(1 ? (a) : (b)) first_##number = (a), second_##number = (b);                                         \
        first_##number op second_##number ? first_##number : second_##number;                                          \
    })

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Also for a function that only prefetches: GCC takes it for one without effect, and drops a call to it. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))

/* For our own bugs, never for input. It stays in release builds, so keep it out of loops over rows. */
#define ASSERT(condition) (LIKELY(condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))
_Noreturn void assertion_failed(const char *condition, const char *file, int line);

#define US_PER_MS INT64_C(1000)
#define US_PER_SECOND INT64_C(1000000)
#define US_PER_MINUTE (60 * US_PER_SECOND)
#define US_PER_HOUR (60 * US_PER_MINUTE)
#define US_PER_DAY (24 * US_PER_HOUR)

/* Division and remainder that round toward minus infinity, as times before 1970 need. The divisor is positive. */
static inline int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }
static inline int64_t floor_mod(int64_t value, int64_t divisor) {
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

static inline int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum;
    if (!__builtin_add_overflow(a, b, &sum)) return sum;
    return b < 0 ? INT64_MIN : INT64_MAX;
}
