#include "daemon/service/held_back.h"

#include "core/os/clock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void held_back_add(struct held_back *held, int64_t since_us, bool is_upstream) {
    pthread_mutex_lock(&lock);
    if (!is_upstream || held->follows) held->since_us = MIN(held->since_us, since_us);
    if (is_upstream && held->follows) held->unasked_us = MIN(held->unasked_us, since_us);
    pthread_mutex_unlock(&lock);
}

void held_back_ask(struct held_back *held, bool follows) {
    pthread_mutex_lock(&lock);
    held->unasked_us = NOTHING_HELD;
    held->follows = follows;
    pthread_mutex_unlock(&lock);
}

void held_back_end(struct held_back *held, int64_t upstream_us) {
    pthread_mutex_lock(&lock);
    int64_t since_us = held->follows ? MIN(upstream_us, held->unasked_us) : NOTHING_HELD;
    if (since_us > held->since_us)
        held->endings[held->ending_count++ % HELD_BACK_ENDINGS] =
            (struct held_ending){held->since_us, clock_steady_us()};
    held->since_us = since_us;
    pthread_mutex_unlock(&lock);
}

int64_t held_back_since_us(const struct held_back *held, int64_t seen_us) {
    pthread_mutex_lock(&lock);
    int64_t since_us = held->since_us;
    for (size_t i = 0; i < MIN(held->ending_count, HELD_BACK_ENDINGS); i++)
        if (held->endings[i].ended_us > seen_us) since_us = MIN(since_us, held->endings[i].since_us);
    pthread_mutex_unlock(&lock);
    return since_us;
}
