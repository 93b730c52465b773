/* Each .c file here is one libFuzzer program. A target aborts when a parser breaks a promise. */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/base/str.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fuzz(struct str input, struct arena *scratch);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_ARENA struct arena *scratch = arena_new();
    fuzz((struct str){(const char *)data, size}, scratch);
    return 0;
}

/* Takes a byte off the input, to choose with. */
static inline size_t take_choice(struct str *input, size_t count) {
    if (!input->length) return 0;
    input->length--;
    return (uint8_t)*input->data++ % count;
}

/* Takes the text up to the first NUL. */
static inline const char *take_text(struct str *input, struct arena *scratch) {
    const char *text = arena_strndup(scratch, input->data, input->length);
    size_t length = MIN(strlen(text) + 1, input->length);
    *input = (struct str){input->data + length, input->length - length};
    return text;
}
