#include "core/os/turn.h"

#include "core/os/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Most waits are for a neighbour that is microseconds from passing, which is less than a sleep costs. */
#define SPINS 2000
#define SLEEP_NS 10000000

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

bool turn_wait(struct turn *turn, uint32_t ticket) {
    for (int spin = 0; spin < SPINS; spin++) {
        uint32_t now = atomic_load_explicit(&turn->ticket, memory_order_acquire);
        if (now == ticket) return true;
        if (ticket - now > 1) break;
        relax();
    }
    BLOCKING_SECTION;
    atomic_fetch_add(&turn->sleepers, 1);
    uint32_t now = atomic_load(&turn->ticket);
    if (now != ticket)
        syscall(SYS_futex, &turn->ticket, FUTEX_WAIT_PRIVATE, now, &(struct timespec){.tv_nsec = SLEEP_NS}, NULL, 0);
    atomic_fetch_sub(&turn->sleepers, 1);
    return atomic_load(&turn->ticket) == ticket;
}

void turn_pass(struct turn *turn) {
    atomic_fetch_add(&turn->ticket, 1);
    if (atomic_load(&turn->sleepers)) syscall(SYS_futex, &turn->ticket, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void turn_reset(struct turn *turn) { atomic_store(&turn->ticket, 0); }
