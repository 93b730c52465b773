#include "core/base/wide.h"

static int bit_length(struct wide value) {
    uint128_t top = value.high ? value.high : value.low;
    int below = value.high ? 128 : 0;
    if (top >> 64) return below + 128 - __builtin_clzll((uint64_t)(top >> 64));
    return below + 64 - __builtin_clzll((uint64_t)top | 1);
}

static struct wide shift_left(struct wide value, int bits) {
    if (bits == 0) return value;
    if (bits >= 128) return (struct wide){value.low << (bits - 128), 0};
    return (struct wide){value.high << bits | value.low >> (128 - bits), value.low << bits};
}

/* The 128 bits from bit number `first` up. */
static uint128_t bits_from(struct wide value, int first) {
    if (first == 0) return value.low;
    return first >= 128 ? value.high >> (first - 128) : value.high << (128 - first) | value.low >> first;
}

struct wide wide_divide(struct wide *rest, struct wide divisor) {
    if (!rest->high && !divisor.high) {
        uint128_t quotient = rest->low / divisor.low;
        rest->low -= quotient * divisor.low;
        return wide_of(quotient);
    }
    /* Dividing by the divisor's leading bits, rounded up, never guesses too high and gains some 60 bits a round. */
    int divisor_shift = MAX(bit_length(divisor) - 64, 0);
    uint128_t leading = bits_from(divisor, divisor_shift) + (divisor_shift > 0);
    struct wide quotient = {0};
    while (wide_compare(*rest, divisor) >= 0) {
        int rest_shift = MAX(bit_length(*rest) - 128, divisor_shift);
        uint128_t guess = MAX(bits_from(*rest, rest_shift) / leading, 1);
        struct wide taken = divisor;
        wide_multiply(&taken, guess);
        *rest = wide_subtract(*rest, shift_left(taken, rest_shift - divisor_shift));
        quotient = wide_add(quotient, shift_left(wide_of(guess), rest_shift - divisor_shift));
    }
    return quotient;
}
