/* The fewest decimal digits that read back as the same binary number. */
#pragma once

#include "core/base/base.h"

/* digits * 10^exponent. There are at most 17 digits, and they may end in zeros. */
struct shortest {
    uint64_t digits;
    int exponent;
};

/* The value is finite and not zero; its sign is ignored. As in Java, two digits are as short as one: 4.9E-324. */
struct shortest double_shortest(double value);
struct shortest float_shortest(float value);
