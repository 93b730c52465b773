/*
 * Giulietti's Schubfach method. The reals that round to a binary number form an interval. Scaled by the right power
 * of ten, it holds at least one integer and at most one multiple of ten, so only four candidates need a look.
 */
#include "core/text/shortest_digits.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MIN_POWER = -292, MAX_POWER = 324, LIMBS = 20 /* 1280 bits: 10^324, or 2^1279 / 10^292 with bits to spare. */ };

/* The leading 128 bits of each power of ten, rounded up. */
static uint128_t powers[MAX_POWER - MIN_POWER + 1];
static atomic_bool powers_ready;

static uint128_t leading_bits(const uint64_t limbs[LIMBS], bool inexact) {
    int top = LIMBS - 1;
    while (limbs[top] == 0) top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128_t third = (uint128_t)limbs[top - 2] << shift;
    uint128_t bits = ((uint128_t)limbs[top] << 64 | limbs[top - 1]) << shift | third >> 64;
    inexact |= (uint64_t)third != 0;
    for (int i = 0; i < top - 2; i++) inexact |= limbs[i] != 0;
    return bits + inexact;
}

static void compute_powers(void) {
    uint64_t rising[LIMBS] = {[2] = 1}, falling[LIMBS] = {[LIMBS - 1] = UINT64_C(1) << 63};
    for (int power = 0; power <= MAX_POWER; power++) {
        powers[power - MIN_POWER] = leading_bits(rising, false);
        uint128_t carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) {
            carry += (uint128_t)rising[i] * 10;
            rising[i] = (uint64_t)carry;
        }
    }
    for (int power = -1; power >= MIN_POWER; power--) {
        uint128_t rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 10) {
            rest = rest << 64 | falling[i];
            falling[i] = (uint64_t)(rest / 10);
        }
        powers[power - MIN_POWER] = leading_bits(falling, true);
    }
    atomic_store_explicit(&powers_ready, true, memory_order_release);
}

static inline uint128_t power_bits(int power) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (UNLIKELY(!atomic_load_explicit(&powers_ready, memory_order_acquire))) pthread_once(&once, compute_powers);
    return powers[power - MIN_POWER];
}

/* power * value / 2^128, made odd when it is inexact, which keeps every comparison with an even number right. */
static inline uint64_t scale_to_odd(uint128_t power, uint64_t value) {
    uint128_t product = (power >> 64) * value + ((uint128_t)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* Of significand * 2^exponent. `lopsided` is for a power of two, whose lower neighbour is twice as near. */
static inline struct shortest shortest(uint64_t significand, int exponent, bool lopsided) {
    /* floor(log10) of the interval's width, then floor(log2) of the power, both in fixed point. */
    int decimal_exponent = (exponent * 1262611 - (lopsided ? 524031 : 0)) >> 22;
    int shift = exponent + ((-decimal_exponent * 1741647) >> 19) + 1;
    uint128_t power = power_bits(-decimal_exponent);

    /* These count quarters. The ends belong to the interval when the significand is even. */
    uint64_t quarters = 4 * significand, open = significand & 1;
    uint64_t low = scale_to_odd(power, (quarters - 2 + lopsided) << shift) + open;
    uint64_t exact = scale_to_odd(power, quarters << shift);
    uint64_t high = scale_to_odd(power, (quarters + 2) << shift) - open;

    uint64_t below = exact / 4, ten_below = below / 10 * 10;
    bool ten_below_in = low <= 4 * ten_below, ten_above_in = 4 * (ten_below + 10) <= high;
    bool below_in = low <= 4 * below, above_in = 4 * (below + 1) <= high;
    bool above_nearer = exact + (below & 1) > 4 * below + 2;
    uint64_t nearest = below + (above_in & (!below_in | above_nearer));
    uint64_t round = ten_below + (ten_above_in ? 10 : 0);
    return (struct shortest){((below >= 100) & (ten_below_in != ten_above_in)) ? round : nearest, decimal_exponent};
}

/* The very smallest numbers would get one digit; ten times their value gets the two that Java prints. */
static struct shortest shortest_subnormal(uint64_t fraction, int exponent, uint64_t two_digits_from) {
    bool tiny = fraction < two_digits_from;
    struct shortest result = shortest(tiny ? fraction * 10 : fraction, exponent, false);
    result.exponent -= tiny;
    return result;
}

struct shortest double_shortest(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t hidden = UINT64_C(1) << 52, fraction = bits & (hidden - 1);
    int biased = (int)(bits >> 52 & 0x7ff);
    if (UNLIKELY(biased == 0)) return shortest_subnormal(fraction, -1074, 3);
    return shortest(hidden | fraction, biased - 1075, fraction == 0 && biased > 1);
}

struct shortest float_shortest(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t hidden = UINT32_C(1) << 23, fraction = bits & (hidden - 1);
    int biased = (int)(bits >> 23 & 0xff);
    if (UNLIKELY(biased == 0)) return shortest_subnormal(fraction, -149, 8);
    return shortest(hidden | fraction, biased - 150, fraction == 0 && biased > 1);
}
