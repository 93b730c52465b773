#include "connectors/common/formats/inference/widening.h"

static int whole_digits(const struct type *type) {
    static const int digits[] = {[TYPE_TINYINT] = 3, [TYPE_SMALLINT] = 5, [TYPE_INT] = 10, [TYPE_BIGINT] = 19};
    return type_is_integer(type) ? digits[type->id] : type->precision - type->scale;
}

static const struct type *wider_decimal(struct arena *arena, const struct type *known, const struct type *found) {
    int scale = MAX(known->scale, found->scale), precision = scale + MAX(whole_digits(known), whole_digits(found));
    if (precision > DECIMAL_MAX_PRECISION || precision == known->precision) return known;
    return type_decimal(arena, precision, scale);
}

static const struct type *wider_number(struct arena *arena, const struct type *known, const struct type *found) {
    if (type_is_integer(known) && type_is_integer(found)) return found->id > known->id ? found : known;
    if (!type_is_floating(known) && !type_is_floating(found)) return wider_decimal(arena, known, found);
    /* Neither of a DECIMAL and a DOUBLE holds all values of the other. */
    bool stays =
        known->id == found->id || known->id == TYPE_DOUBLE || known->id == TYPE_DECIMAL || found->id == TYPE_DECIMAL;
    return stays ? known : type_of(TYPE_DOUBLE);
}

const struct type *type_widened(struct arena *arena, const struct type *known, const struct type *found) {
    if (found->id == TYPE_VOID) return known;
    if (known->id == TYPE_VOID) return found;
    if (type_is_numeric(known) && type_is_numeric(found)) return wider_number(arena, known, found);
    return known->id == TYPE_DATE && found->id != TYPE_DATE && type_is_datetime(found) ? found : known;
}
