#include "core/os/clock.h"

#include <sqlite3.h>
#include <time.h>

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * US_PER_SECOND + now.tv_nsec / 1000;
}

int64_t clock_wall_us(void) { return read_us(CLOCK_REALTIME); }
int64_t clock_steady_us(void) { return read_us(CLOCK_MONOTONIC); }

uint64_t random_u64(void) {
    uint64_t value = 0;
    sqlite3_randomness(sizeof(value), &value); /* Unlike getrandom, it cannot fail. */
    return value;
}
