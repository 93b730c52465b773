#include "tests/fuzz/files.h"

static void fuzz(struct str input, struct arena *scratch) {
    (void)scratch;
    static const char *const options[] = {
        "format: json\nschema: " ALL_COLUMNS,
        "format: json\nschema: " ALL_COLUMNS "\nschema_evolution: rescue",
        "format: json\nschema: n INT\nmax_record_size: 64",
        "format: json",
    };
    fuzz_text_file(input, options, COUNT_OF(options));
}
