/* Adds and removes a key's pages at random, and compares every search with a sorted array. _i is the seed. */
#include "state/pages.h"
#include "tests/unit/state_fixture.h"

#define MOST_PAGES 40000

static struct page_id ids[MOST_PAGES];
static size_t count;
static unsigned seed;
static struct page_list list;

static bool is_same(struct page_id a, struct page_id b) { return a.time_us == b.time_us && a.serial == b.serial; }

/* How many pages have a time at or before this one. */
static size_t pages_until(int64_t time_us) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ids[middle].time_us > time_us)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert_at(size_t at, struct page_id id) {
    memmove(ids + at + 1, ids + at, (count++ - at) * sizeof *ids);
    ids[at] = id;
}

static void add(int64_t time_us) {
    struct page_cursor cursor = {0};
    size_t at = pages_until(time_us);
    REQUIRE(pages_seek_for_insert(&list, time_us, &cursor, &err));
    struct page_place place = cursor.place;
    if (!at) insert_at(at++, place.page);
    REQUIRE(is_same(place.page, ids[at - 1]) && place.has_next == (at < count));
    REQUIRE(!place.has_next || is_same(place.next, ids[at]));
    struct state_entry *page;
    REQUIRE(page_split(&list, &place.page, time_us, &page, &err));
    insert_at(at, place.page);
}

static void remove_at(size_t at) {
    struct state_entry *page;
    REQUIRE(page_open(&list, ids[at], &page, &err) && page_retire(list.shard, page, 1, list.scratch, &err));
    memmove(ids + at, ids + at + 1, (--count - at) * sizeof *ids);
}

static void walk(void) {
    struct page_place place;
    REQUIRE(pages_locate(&list, before_pages_at(INT64_MIN), &place, &err) && !place.has_page);
    for (size_t i = 0; i < count; i++)
        REQUIRE(place.has_next && pages_locate(&list, place.next, &place, &err) && is_same(place.page, ids[i]));
    REQUIRE(!place.has_next);
}

static int64_t time_in_pattern(int pattern, int step) {
    const int64_t times[] = {step, -step, rand_r(&seed) % 50, rand_r(&seed)};
    return times[pattern];
}

START_TEST(agrees_with_a_sorted_array) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    struct keyed_state *state = keyed_state_open(checkpoint, "step", NULL, &err);
    struct state_shard *keys = keyed_state_shard(state, 3);
    list = (struct page_list){state_family(keys, FAMILY_PAGES), STR("key"), 0, scratch};
    struct state_key key = state_key_in(keys, list.key, EXPIRES_NEVER);
    struct state_entry *entry;
    bool created;
    REQUIRE(state_upsert(keys, &key, 1, 0, &entry, &created, &err));
    seed = (unsigned)_i;
    count = 0;

    /* Enough pages for three levels. */
    for (int step = 1; step <= 24000 || count; step++) {
        if (step <= 24000) add(time_in_pattern(_i, step));
        if (step > 24000 || step % 10 == 0) remove_at(step % 3 ? (size_t)rand_r(&seed) % count : 0);
        if (step % 5000) continue;
        REQUIRE(keyed_state_spill(state, &err) && keyed_state_save(state, 0, 0, &err));
        commit_batch(checkpoint);
        walk();
    }
    walk();
    REQUIRE(keyed_state_save(state, 0, 0, &err));
    ck_assert_int_eq(keyed_state_size(state).keys, 0);
    ck_assert_int_eq(keyed_state_size(state).stored_bytes, 0);
    keyed_state_close(state);
    checkpoint_close(checkpoint);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
    tcase_add_loop_test(tests, agrees_with_a_sorted_array, 0, 4);
}
