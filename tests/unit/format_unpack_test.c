/* Compressed files and other encodings, however they are cut into ranges. */
#include "connectors/common/formats/compression.h"
#include "tests/unit/format_rig.h"

#include <sys/resource.h>

#define CSV "format: csv\nschema: n INT, s STRING\n"
#define BYTES(literal)                                                                                                 \
    { literal, sizeof(literal) - 1 }
#define NOT_VALID(encoding)                                                                                            \
    "! the record has bytes that are not valid " encoding "; check the data, and the option encoding\n"

static const struct {
    const char *options;
    struct str file;
    const char *rows, *rejects;
} files[] = {
    {CSV, BYTES("\xff\xfes\0\r\0\n\0\x3d\xd8\x00\xde\n\x01\n\0"), "2 [null,\"😀Ċ\"]\n", ""},
    {CSV, BYTES("\xfe\xff\0s\0\n\xd8\x3d\0\n\0\xe9\0\n\0"), "3 [null,\"é\"]\n",
     "2" NOT_VALID("UTF-16BE") "4" NOT_VALID("UTF-16BE")},
    {CSV, BYTES("\0n\0\n\0001\0\n"), "2 [1,null]\n", ""},
    {"format: json\nschema: n INT", BYTES("\xff\xfe\0\0{\0\0\0}\0\0\0"), "1 [null]\n", ""},
    {CSV "encoding: windows-1252", BYTES("n;s\n1;\x80\xe9\n2;\x81\n3;c"), "2 [1,\"€é\"]\n4 [3,\"c\"]\n",
     "3" NOT_VALID("windows-1252")},
    {CSV "encoding: latin-1", BYTES("\xef\xbb\xbfs\né"), "2 [null,\"é\"]\n", ""},
    {CSV "encoding: Shift_JIS", BYTES("s|n\n\x83\x7c|1"), "2 [1,\"ポ\"]\n", ""},
    {"format: text\nencoding: windows-1258", BYTES("a"), "1 [\"a\"]\n", ""},
    {CSV, BYTES("PK\x03\x04\n\n1\n2\n3\n4"), "",
     "1! the file is a zip archive or a spreadsheet, not text; extract its files, or save it as CSV\n"},
};

/* Two members, of which the first ends in the middle of the text. */
static struct str packed(enum compression compression, struct str text) {
    struct buffer file = {.arena = arena};
    struct str halves[] = {{text.data, text.length / 2}, {text.data + text.length / 2, (text.length + 1) / 2}};
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        struct str member = compress_member(compression, halves[i], arena);
        buffer_append(&file, member.data, member.length);
    }
    return buffer_str(&file);
}

START_TEST(reads_files_however_packed_and_cut) {
    const struct decoder *decoder = decoder_of(files[_i].options, FRAMING_STREAM);
    for (enum compression compression = COMPRESSION_NONE; compression <= COMPRESSION_ZSTD; compression++) {
        struct str file = packed(compression, files[_i].file);
        for (size_t size = 1; size <= file.length + 1; size += 1 + size / 4) {
            struct transcript got = read_in_ranges(decoder, file, size, RANGE_LAST);
            ck_assert_str_eq(got.rows, files[_i].rows);
            ck_assert_str_eq(got.rejects, files[_i].rejects);
        }
    }
}
END_TEST

START_TEST(reports_every_truncation) {
    const struct decoder *decoder = decoder_of(CSV, FRAMING_STREAM);
    struct str file = compress_member((enum compression)_i, STR("n,s\n1,abcdef\n2,ghijkl\n"), arena);
    for (size_t length = 4; length < file.length; length++) {
        struct transcript got = read_whole(decoder, (struct str){file.data, length});
        ck_assert_ptr_nonnull(strstr(got.rejects, "so it was cut short"));
        ck_assert_ptr_eq(strchr(got.rejects, '\n'), strrchr(got.rejects, '\n'));
        ck_assert_int_eq(strncmp(got.rows, "2 [1,\"abcdef\"]\n3 [2,\"ghijkl\"]\n", strlen(got.rows)), 0);
    }
}
END_TEST

START_TEST(reports_a_wrong_checksum) {
    struct str file = compress_member((enum compression)_i, STR("n,s\n1,a\n"), arena);
    ((char *)file.data)[file.length - 1] ^= 1;
    struct transcript got = read_whole(decoder_of(CSV, FRAMING_STREAM), file);
    ck_assert_str_eq(got.rows, "2 [1,\"a\"]\n");
    ck_assert_ptr_eq(strstr(got.rejects, arena_printf(arena, "3! the %s data is damaged", compression_names[_i])),
                     got.rejects);
}
END_TEST

START_TEST(keeps_the_block_before_a_damaged_one) {
    /* A frame's header, a raw block of 8 bytes, and the header of a block of the reserved type. */
    struct str file = STR("\x28\xb5\x2f\xfd\0\0"
                          "\x40\0\0n,s\n1,a\n"
                          "\x46\0\0");
    struct transcript got = read_in_ranges(decoder_of(CSV, FRAMING_STREAM), file, (size_t)_i, RANGE_LAST);
    ck_assert_str_eq(got.rows, "2 [1,\"a\"]\n");
    ck_assert_ptr_eq(strstr(got.rejects, "3! the zstd data is damaged"), got.rejects);
}
END_TEST

START_TEST(refuses_what_is_compressed_twice) {
    struct str file = packed(COMPRESSION_GZIP, packed(COMPRESSION_ZSTD, STR("n,s\n1,a\n")));
    ck_assert_str_eq(read_whole(decoder_of(CSV, FRAMING_STREAM), file).rejects,
                     "1! the file is compressed twice; unpack it once\n");
}
END_TEST

/* The converter is a module that the C library has to open. Nothing may be rejected for the system's fault. */
START_TEST(fails_without_a_converter) {
    struct str text = STR("\xff\xfe"
                          "1\0,\0a\0\n\0"
                          "2\0,\0b\0\n\0");
    const struct decoder *decoder = decoder_of(CSV, _i ? FRAMING_MESSAGES : FRAMING_STREAM);
    struct error err = {0};
    struct recorder recorder = {{arena, .err = &err}, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    struct stream *stream = stream_new(decoder, "in");
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    bool good =
        _i ? frame_messages(decoder, arena, (struct input_origin){0}, &text, 1, &(struct message_records){0}, &err)
           : feed_range(stream, &recorder, 0, text, RANGE_LAST);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    stream_free(stream);
    ck_assert(!good);
    ck_assert_str_eq(err.message, "cannot load the C library's converter for UTF-16LE; install its gconv modules, or "
                                  "raise the limit on open files");
    ck_assert_uint_eq(recorder.rejects.length, 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, reads_files_however_packed_and_cut, files);
    tcase_add_loop_test(tests, reports_every_truncation, COMPRESSION_GZIP, COMPRESSION_ZSTD + 1);
    tcase_add_loop_test(tests, reports_a_wrong_checksum, COMPRESSION_GZIP, COMPRESSION_ZSTD + 1);
    tcase_add_loop_test(tests, keeps_the_block_before_a_damaged_one, 1, 22);
    tcase_add_test(tests, refuses_what_is_compressed_twice);
    tcase_add_loop_test(tests, fails_without_a_converter, 0, 2);
}
