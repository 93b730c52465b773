/* A Snappy block with ranges cut out gives what is left, to Snappy's own library. */
#include "connectors/common/formats/compression.h"
#include "connectors/common/formats/parquet/snappy_cut.h"
#include "tests/unit/unit.h"

static uint32_t below(uint64_t *seed, size_t limit) {
    *seed = *seed * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (uint32_t)((*seed >> 33) % MAX(limit, 1));
}

/* Noise, and repeats of any length from near and far, which may run into themselves. */
static void make_text(uint64_t *seed, size_t size, struct buffer *text) {
    while (text->length < size) {
        size_t length = 1 + below(seed, below(seed, 10) ? 14 : 700);
        size_t back = text->length && below(seed, 3) ? 1 + below(seed, MIN(text->length, 1U << below(seed, 17))) : 0;
        while (length--) buffer_append_char(text, back ? text->data[text->length - back] : (char)below(seed, 256));
    }
}

static void check_cuts(struct str packed, struct str plain, struct str head, struct cut *cuts, size_t count) {
    AUTO_BUFFER struct buffer want = {0}, block = {0}, got = {0};
    buffer_append(&want, head.data, head.length);
    for (size_t i = 0; i < count; i++) {
        cuts[i].total = cuts[i].end - cuts[i].start + (i ? cuts[i - 1].total : 0);
        if (i) buffer_append(&want, plain.data + cuts[i - 1].end, cuts[i].start - cuts[i - 1].end);
    }
    snappy_cut(packed, plain, head, cuts, count, &block);
    size_t size = want.length;
    ck_assert_int_eq(decompress_block(COMPRESSION_SNAPPY, buffer_str(&block), buffer_reserve(&got, size), &size),
                     BLOCK_OK);
    ck_assert(str_equal((struct str){got.data, size}, buffer_str(&want)));
}

START_TEST(random_cuts_leave_the_rest) {
    uint64_t seed = (uint64_t)_i;
    AUTO_BUFFER struct buffer text = {0}, packed = {0};
    CLEANUP(compressor_free) struct compressor compressor = {COMPRESSION_SNAPPY};
    buffer_reserve(&text, 1);
    make_text(&seed, (size_t)10 << _i % 15, &text);
    struct str block = compress_block(&compressor, buffer_str(&text));
    bytes_put(memset(buffer_reserve(&packed, block.length + 8), 0, block.length + 8), block.data, block.length);
    struct cut cuts[200] = {{0, below(&seed, 8)}};
    uint32_t count = 1, end = (uint32_t)text.length;
    for (; count < COUNT_OF(cuts) - 1; count++) {
        uint32_t start = cuts[count - 1].end + (below(&seed, 4) ? below(&seed, end / 30 + 3) : 0);
        cuts[count] = (struct cut){start, start + 1 + below(&seed, 90)};
        if (cuts[count].end > end) break;
    }
    cuts[count++] = (struct cut){end, end};
    check_cuts((struct str){packed.data, block.length}, buffer_str(&text), (struct str){text.data, below(&seed, end)},
               cuts, count);
}
END_TEST

START_TEST(a_copy_may_have_an_offset_of_four_bytes) {
    static const char block[24] = "\x0c\x1c"
                                  "abcdefgh"
                                  "\x0f\x08\0\0\0";
    struct cut cuts[] = {{0, 0}, {5, 7}, {12, 12}};
    check_cuts((struct str){block, 15}, STR("abcdefghabcd"), STR(""), cuts, COUNT_OF(cuts));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, random_cuts_leave_the_rest, 0, 45);
    tcase_add_test(tests, a_copy_may_have_an_offset_of_four_bytes);
}
