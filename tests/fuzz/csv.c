#include "tests/fuzz/files.h"

static void fuzz(struct str input, struct arena *scratch) {
    (void)scratch;
    static const char *const options[] = {
        ("format: csv\nschema: " SIMPLE_COLUMNS),
        "format: csv\nschema: n INT, s STRING\nheader: false\nescape: \\",
        "format: csv\nschema: n INT, s STRING\nmax_record_size: 64",
        "format: csv",
    };
    fuzz_text_file(input, options, COUNT_OF(options));
}
