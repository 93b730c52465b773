#include "core/os/overflow.h"
#include "tests/unit/scratch_files.h"

#include <glob.h>

enum { BUFFERS = 20, APPENDS = 3000 };

static bool gather(void *out, struct str bytes, struct error *err) {
    (void)err;
    ck_assert_int_eq(bytes.data[bytes.length - 1], ';');
    buffer_append(out, bytes.data, bytes.length);
    return true;
}

static const struct {
    struct room room;
    bool spills;
} rooms[] = {{{1, "p.db"}, false}, {{100000, "p.db"}, true}, {{SIZE_MAX, "p.db"}, true}, {{SIZE_MAX, NULL}, false}};

START_TEST(each_buffer_gives_back_its_own_bytes_in_order) {
    scratch_enter();
    AUTO_ARENA struct arena *arena = arena_new();
    struct overflow *overflow = overflow_new_in(arena, rooms[_i].room);
    struct overflow_buffer *buffers = ARENA_ARRAY(arena, struct overflow_buffer, BUFFERS);
    struct buffer *want = ARENA_ARRAY(arena, struct buffer, BUFFERS);
    struct error err;
    for (int i = 0; i < APPENDS; i++) {
        int number = i * i % BUFFERS;
        struct str bytes = str_of(arena_printf(arena, "%0*d;", i % 1000 ? 20 : 30000, i));
        want[number].arena = arena;
        buffer_append(&want[number], bytes.data, bytes.length);
        ck_assert(overflow_append(overflow, &buffers[number], bytes, &err));
    }
    ck_assert_int_eq(overflow_has_spilled(overflow, &buffers[0]), rooms[_i].spills);
    glob_t found;
    ck_assert_int_eq(glob("p.db*", 0, NULL, &found), GLOB_NOMATCH);
    for (int i = 0; i < BUFFERS; i++) {
        AUTO_BUFFER struct buffer read = {0}, taken = {0};
        ck_assert(overflow_read(overflow, &buffers[i], gather, &read, &err));
        ck_assert(overflow_take(overflow, &buffers[i], &taken, &err));
        ck_assert(str_equal(buffer_str(&read), buffer_str(&want[i])));
        ck_assert(str_equal(buffer_str(&taken), buffer_str(&want[i])));
        ck_assert_uint_eq(buffers[i].size, 0);
    }
}
END_TEST

START_TEST(a_missing_folder_is_named) {
    scratch_enter();
    struct overflow *overflow = overflow_new((struct room){SIZE_MAX, "gone/p.db"});
    struct error err;
    ck_assert(!overflow_append(overflow, &(struct overflow_buffer){0}, STR("x"), &err));
    ck_assert_ptr_nonnull(strstr(err.message, "cannot create a temporary file beside gone/p.db"));
    overflow_free(overflow);
}
END_TEST

void add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, each_buffer_gives_back_its_own_bytes_in_order, rooms);
    tcase_add_test(tests, a_missing_folder_is_named);
}
