#include "tests/fuzz/loading.h"

static void fuzz(struct str input, struct arena *scratch) {
    /* A pipeline may name any file to read, and the fuzzer must stay in its folder. */
    static const char *const outside[] = {":/", " /", "\"/", "'/", "[/", ",/", "..", "\\", "~"};
    for (size_t i = 0; input.length && i < COUNT_OF(outside); i++)
        if (memmem(input.data, input.length, outside[i], strlen(outside[i]))) return;
    load_pipeline(input, scratch);
}
