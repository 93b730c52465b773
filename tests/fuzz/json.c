#include "tests/fuzz/files.h"
#include "tests/unit/lockstep_rig.h"

/* Each line comes several times, since some ways of reading are taken only for many records. */
static void compare_readers(struct str input, struct arena *scratch) {
    struct str records[48], rest = input;
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        if (!rest.length) rest = input;
        if (!str_take_line(&rest, &records[i])) return;
    }
    size_t read = 0;
    ASSERT(!lockstep_difference(scratch, ALL_COLUMNS, NULL, records, COUNT_OF(records), &read));
}

static void fuzz(struct str input, struct arena *scratch) {
    if (input.length > 2) compare_readers((struct str){input.data + 2, input.length - 2}, scratch);
    static const char *const options[] = {
        "format: json\nschema: " ALL_COLUMNS,
        "format: json\nschema: " ALL_COLUMNS "\nschema_evolution: rescue",
        "format: json\nschema: n INT\nmax_record_size: 64",
        "format: json",
    };
    fuzz_text_file(input, options, COUNT_OF(options));
}
