/*
 * What every kind of storage must do. It runs in a local folder, or below the URL in WEIR_TEST_STORAGE, which is how
 * tests/e2e/test_s3_storage.py runs it.
 */
#include "connectors/common/storage/storage.h"
#include "core/os/background.h"
#include "core/os/clock.h"
#include "tests/unit/scratch_files.h"

#include <inttypes.h>

#define MIB ((size_t)1 << 20)

static struct arena *arena;
static struct storage_place place;
static struct storage *storage;
static struct error err;
static struct cancel stopping;

#define OK(call) ck_assert_msg(call, "%s: %s", #call, err.message)

static void open_storage(void) {
    static const struct storage_options options;
    const char *url = getenv("WEIR_TEST_STORAGE");
    if (!url) scratch_enter();
    arena = arena_new();
    const char *root = arena_printf(arena, "%s/a b+%016" PRIx64 "/", url ? url : scratch, random_u64());
    OK(storage_locate(&place, root, &options, arena, &err));
    OK((storage = storage_open(&place, &stopping, &err)) != NULL);
}

static void close_storage(void) {
    storage_close(storage);
    arena_free(arena);
}

/* NULL when it is not there. */
static const char *contents_of(const char *name) {
    struct buffer text = {.arena = arena};
    bool found;
    OK(storage_get(storage, name, MIB, &text, &found, &err));
    return found ? buffer_text(&text) : NULL;
}

struct entries {
    struct storage_entry *items;
    size_t count;
};

static bool collect(void *context, const struct storage_entry *entry, struct error *problem) {
    (void)problem;
    struct entries *entries = context;
    ARENA_PUSH(arena, entries->items, entries->count, *entry);
    entries->items[entries->count - 1].name = arena_strdup(arena, entry->name);
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct storage_entry *)a)->name, ((const struct storage_entry *)b)->name);
}

static struct entries list(const char *folder, const char *after, bool recursive) {
    struct entries entries = {0};
    OK(storage_list(storage, &(struct storage_listing){folder, after, recursive, collect, &entries}, &err));
    if (entries.count) qsort(entries.items, entries.count, sizeof *entries.items, by_name);
    return entries;
}

static const char *names_in(const char *folder, const char *after, bool recursive) {
    struct entries entries = list(folder, after, recursive);
    struct buffer names = {.arena = arena};
    for (size_t i = 0; i < entries.count; i++) buffer_printf(&names, "%s%s", i ? " " : "", entries.items[i].name);
    return buffer_text(&names);
}

START_TEST(replaces_and_removes) {
    struct storage_entry first, second;
    bool found;
    OK(storage_stat(storage, "d/a", &first, &found, &err) && !found);
    ck_assert_ptr_null(contents_of("d/a"));
    OK(storage_put(storage, "d/a", STR("one"), &err));
    OK(storage_stat(storage, "d/a", &first, &found, &err) && found);
    ck_assert_int_eq(first.size, 3);
    ck_assert_int_lt(llabs(first.modified_us - clock_wall_us()), US_PER_HOUR);
    OK(storage_stat(storage, "d", &second, &found, &err) && !found);

    OK(storage_put(storage, "d/a", STR(""), &err));
    OK(storage_stat(storage, "d/a", &second, &found, &err) && found);
    ck_assert(second.size == 0 && second.version != first.version);
    ck_assert_str_eq(contents_of("d/a"), "");
    for (int i = 0; i < 2; i++) OK(storage_remove(storage, "d/a", &err));
    ck_assert_ptr_null(contents_of("d/a"));
}
END_TEST

START_TEST(refuses_a_file_over_the_limit) {
    struct buffer text = {.arena = arena};
    bool found;
    OK(storage_put(storage, "a", STR("12345"), &err));
    OK(storage_get(storage, "a", 5, &text, &found, &err) && found);
    ck_assert(!storage_get(storage, "a", 4, &text, &found, &err));
    ck_assert_ptr_nonnull(strstr(err.message, "/a is larger than the limit of 4 bytes"));
}
END_TEST

START_TEST(takes_any_name) {
    static const char *const names[] = {"#?&;", "%2F%", "'\"<>", "a b", "a+b", "k=v/x=%3A", "~*()!$,:@[]", "ü日本😀"};
    for (size_t i = 0; i < COUNT_OF(names); i++) OK(storage_put(storage, names[i], str_of(names[i]), &err));
    struct entries entries = list("", NULL, true);
    ck_assert_uint_eq(entries.count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct storage_entry listed = entries.items[i], seen;
        bool found;
        ck_assert_str_eq(listed.name, names[i]);
        OK(storage_stat(storage, names[i], &seen, &found, &err) && found);
        ck_assert(seen.size == listed.size && seen.modified_us == listed.modified_us && seen.version == listed.version);
        AUTO_FREE char *whole = storage_path(storage, names[i]);
        ck_assert_str_eq(contents_of(whole), names[i]);
    }
    ck_assert_str_eq(names_in("k=v", NULL, false), "k=v/x=%3A");
    ck_assert_str_eq(names_in("", "a b", false), "a+b ~*()!$,:@[] ü日本😀");
}
END_TEST

START_TEST(lists_folders) {
    static const char *const names[] = {".hidden", "d/1", "d/2", "d/e/3", "d2/4", "z"};
    ck_assert_str_eq(names_in("", NULL, true), "");
    for (size_t i = 0; i < COUNT_OF(names); i++) OK(storage_put(storage, names[i], STR("x"), &err));
    ck_assert_str_eq(names_in("", NULL, false), ".hidden z");
    ck_assert_str_eq(names_in("", NULL, true), ".hidden d/1 d/2 d/e/3 d2/4 z");
    ck_assert_str_eq(names_in("d", NULL, false), "d/1 d/2");
    ck_assert_str_eq(names_in("d", "d/1", true), "d/2 d/e/3");
    ck_assert_str_eq(names_in("d", "a", false), "d/1 d/2");
    ck_assert_str_eq(names_in("d", "e", false), "");
    ck_assert_str_eq(names_in("missing", NULL, true), "");
}
END_TEST

static bool is_not_hidden(void *context, const char *name, bool is_file) {
    (void)context, (void)is_file;
    return *name != '.';
}

static bool is_not_d_e(void *context, const char *name) {
    (void)context;
    return strcmp(name, "d/e") != 0;
}

START_TEST(skips_names_and_subtrees) {
    static const char *const names[] = {".f", ".g/1", "d/1", "d/e/2", "d/e/f/3", "d/e2/4"};
    for (size_t i = 0; i < COUNT_OF(names); i++) OK(storage_put(storage, names[i], STR("x"), &err));
    struct entries entries = {0};
    OK(storage_list(storage, &(struct storage_listing){"", NULL, true, collect, &entries, is_not_hidden, is_not_d_e},
                    &err));
    ck_assert_uint_eq(entries.count, 2);
    qsort(entries.items, entries.count, sizeof *entries.items, by_name);
    ck_assert_str_eq(entries.items[0].name, "d/1");
    ck_assert_str_eq(entries.items[1].name, "d/e2/4");
}
END_TEST

static bool race_to_create(void *context, size_t index, struct error *problem) {
    return storage_put_new(storage, "log/1", STR("the same from all"), (bool *)context + index, problem);
}

START_TEST(lets_one_writer_create_a_file) {
    OK(storage_check_exclusive(storage, &err));
    ck_assert_str_eq(names_in("", NULL, true), "");
    bool created[8], late;
    OK(storage_for(storage, COUNT_OF(created), race_to_create, created, &err));
    int winners = 0;
    for (size_t i = 0; i < COUNT_OF(created); i++) winners += created[i];
    ck_assert_int_eq(winners, 1);
    OK(storage_put_new(storage, "log/1", STR("late"), &late, &err) && !late);
    ck_assert_str_eq(contents_of("log/1"), "the same from all");
}
END_TEST

static char *noise(size_t size) {
    uint64_t *words = arena_alloc(arena, size + 8);
    for (size_t i = 0; i <= size / 8; i++) words[i] = (i + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (char *)words;
}

struct reading {
    struct storage_file *file;
    const char *want;
    size_t size;
};

#define READ_STEP 300007

static bool read_step(void *context, size_t index, struct error *problem) {
    const struct reading *reading = context;
    size_t offset = index * READ_STEP, length = MIN(READ_STEP, reading->size - offset);
    AUTO_FREE char *got = mem_alloc(length + 1);
    return storage_read_at(reading->file, got, length, (int64_t)offset, problem) &&
           (memcmp(got, reading->want + offset, length) == 0 || error_set(problem, ERR_DATA, "wrong at %zu", offset));
}

START_TEST(writes_and_reads_files_of_any_size) {
    const size_t sizes[] = {0, 1, MIB, 16 * MIB, 33 * MIB + 5};
    const char *bytes = noise(sizes[COUNT_OF(sizes) - 1]);
    struct storage_upload *uploads[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uploads[i] =
            storage_upload_begin(storage, arena_printf(arena, "p=%zu/f", i), i % 2 ? UPLOAD_ATOMIC : UPLOAD_NEW);
        for (size_t at = 0; at < sizes[i]; at += 3 * MIB)
            OK(storage_upload_append(uploads[i], (struct str){bytes + at, MIN(3 * MIB, sizes[i] - at)}, &err));
    }
    OK(storage_upload_finish(uploads, COUNT_OF(uploads), &err));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) storage_upload_free(uploads[i]);

    struct entries entries = list("", NULL, true);
    ck_assert_uint_eq(entries.count, COUNT_OF(sizes));
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        ck_assert_int_eq(entries.items[i].size, (int64_t)sizes[i]);
        struct reading reading = {storage_file_open_entry(storage, &entries.items[i], &err), bytes, sizes[i]};
        OK(reading.file && storage_file_await(reading.file, &err) == STORAGE_READABLE);
        size_t steps = sizes[i] / READ_STEP + 1;
        OK(background_for(&(struct background_group){32}, steps, read_step, &reading, &err));
        for (size_t step = steps; step-- > 0; step /= 2) OK(read_step(&reading, step, &err));
        storage_file_close(reading.file);
    }
}
END_TEST

START_TEST(leaves_nothing_of_an_abandoned_upload) {
    OK(storage_put(storage, "f", STR("old"), &err));
    struct storage_upload *upload = storage_upload_begin(storage, "f", UPLOAD_ATOMIC);
    OK(storage_upload_append(upload, (struct str){noise(9 * MIB), 9 * MIB}, &err));
    ck_assert_str_eq(contents_of("f"), "old");
    storage_upload_free(upload);
    ck_assert_str_eq(contents_of("f"), "old");
    ck_assert_str_eq(names_in("", NULL, true), "f");
}
END_TEST

START_TEST(blames_a_file_that_is_gone_or_short) {
    char bytes[8];
    OK(storage_put(storage, "short", STR("1234"), &err));
    const char *name = _i ? "short" : "gone";
    struct storage_file *file = storage_file_open(storage, name, sizeof bytes, &err);
    ck_assert(!file || !storage_read_at(file, bytes, sizeof bytes, 0, &err));
    ck_assert_msg(err.kind == ERR_DATA && strstr(err.message, name), "%s", err.message);
    storage_file_close(file);
}
END_TEST

START_TEST(stays_in_its_own_store) {
    struct buffer text = {.arena = arena};
    bool found;
    const char *elsewhere = getenv("WEIR_TEST_STORAGE") ? "/a/local/file" : "s3://bucket/key";
    ck_assert(!storage_get(storage, elsewhere, MIB, &text, &found, &err));
    ck_assert_int_eq(err.kind, ERR_FATAL);
}
END_TEST

START_TEST(ends_when_cancelled) {
    OK(storage_put(storage, "a", STR("x"), &err));
    cancel_set(&stopping);
    ck_assert(!storage_list(storage, &(struct storage_listing){"", NULL, true, collect, &(struct entries){0}}, &err));
    ck_assert_int_eq(err.kind, ERR_CANCELLED);
    cancel_clear(&stopping);
}
END_TEST

START_TEST(renames_if_it_says_so) {
    OK(storage_put(storage, "staged", STR("new"), &err));
    bool renames = place.capabilities & STORE_RENAMES;
    ck_assert(renames == !getenv("WEIR_TEST_STORAGE"));
    if (renames) OK(storage_rename(storage, "staged", "p=1/f", &err));
    OK(storage_sync(storage, "p=1", &err));
    ck_assert_str_eq(names_in("", NULL, true), renames ? "p=1/f" : "staged");
}
END_TEST

START_TEST(gives_each_flag_to_its_store) {
    const char *values[16] = {0};
    for (size_t i = 0; storage_flag(i); i++)
        if (strcmp(storage_flag(i)->name, "region") == 0) values[i] = "a/b";
    struct storage_options options = storage_options_of_flags(values);
    struct storage_place other;
    OK(storage_locate(&other, "/data", &options, arena, &err));
    ck_assert(!storage_locate(&other, "s3://bucket", &options, arena, &err));
    ck_assert_msg(strstr(err.message, "region must be a name"), "%s", err.message);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, open_storage, close_storage);
    tcase_add_test(tests, replaces_and_removes);
    tcase_add_test(tests, refuses_a_file_over_the_limit);
    tcase_add_test(tests, takes_any_name);
    tcase_add_test(tests, lists_folders);
    tcase_add_test(tests, skips_names_and_subtrees);
    tcase_add_test(tests, lets_one_writer_create_a_file);
    tcase_add_test(tests, writes_and_reads_files_of_any_size);
    tcase_add_test(tests, leaves_nothing_of_an_abandoned_upload);
    tcase_add_loop_test(tests, blames_a_file_that_is_gone_or_short, 0, 2);
    tcase_add_test(tests, renames_if_it_says_so);
    tcase_add_test(tests, gives_each_flag_to_its_store);
    tcase_add_test(tests, stays_in_its_own_store);
    tcase_add_test(tests, ends_when_cancelled);
}
