#include "connectors/common/formats/inference/widening.h"

static const struct type *merge_numbers(struct arena *arena, const struct type *low, const struct type *high) {
    if (type_is_integer(high)) return high;
    if (type_is_floating(high)) return type_of(TYPE_DOUBLE);
    if (type_is_floating(low)) return NULL; /* Neither a DECIMAL nor a DOUBLE holds all values of the other. */
    int scale = MAX(low->scale, high->scale), precision = scale + MAX(type_whole_digits(low), type_whole_digits(high));
    return precision <= DECIMAL_MAX_PRECISION ? type_decimal(arena, precision, scale) : NULL;
}

const struct type *type_merge(struct arena *arena, const struct type *a, const struct type *b) {
    const struct type *low = a->id < b->id ? a : b, *high = a->id < b->id ? b : a;
    if (low->id == TYPE_VOID || type_equal(a, b)) return high;
    if (type_is_numeric(a) && type_is_numeric(b)) return merge_numbers(arena, low, high);
    return low->id == TYPE_DATE && type_is_datetime(high) ? high : NULL;
}

const struct type *type_widened(struct arena *arena, const struct type *known, const struct type *found) {
    const struct type *merged = type_merge(arena, known, found);
    return merged && !type_equal(merged, known) ? merged : known;
}
