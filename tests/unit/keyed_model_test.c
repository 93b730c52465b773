/* Runs random operations on a keyed state and on a plain array, and compares every answer. _i is the seed. */
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "state/keyed.h"
#include "state/kv.h"
#include "tests/unit/state_fixture.h"

#define MAX_KEYS 3000
#define MAX_VALUE 6000
#define LARGE_VALUE 70000 /* Its block is read only when its turn comes. */
#define GROUP 150
#define SHARDS world.shard_count

struct model_entry {
    bool exists, changed;
    uint32_t length;
    uint32_t filled; /* The bytes before this follow `pattern`; the rest are zero. */
    uint8_t pattern;
    int64_t expiry_us, highest_expiry_us;
};

static struct {
    uint64_t random;
    size_t key_count, limit;
    unsigned spill_percent, delete_percent, shard_count;
    char key_bytes[MAX_KEYS][32];
    struct state_key keys[MAX_KEYS];
    struct model_entry now[MAX_KEYS], committed[MAX_KEYS];
    int64_t time_us;
    struct pool *pool;
    struct checkpoint *checkpoint;
    struct keyed_state *state;
} world;

static uint32_t below(size_t limit) {
    world.random = world.random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((world.random >> 33) % limit);
}

static bool chance(unsigned percent) { return below(100) < percent; }

/* Key 0 is empty, and the others hold their number. XXH3 ignores that number after these eight bytes. */
static void make_keys(bool few_shards) {
    static const char colliding[] = "\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe";
    for (uint32_t i = 0; i < world.key_count; i++) {
        char *bytes = world.key_bytes[i];
        struct str key = {bytes, i == 0 ? 0 : i < 50 ? 32 : 12 + below(20)};
        memset(bytes, 0, sizeof world.key_bytes[i]);
        memcpy(bytes, colliding, sizeof colliding - 1);
        memcpy(bytes + 8, &i, sizeof i);
        for (uint32_t salt = 0; i >= 50 && (salt == 0 || (few_shards && state_shard_of(hash_bytes(key), SHARDS) > 1));
             salt++)
            memcpy(bytes, &salt, sizeof salt);
        world.keys[i] = (struct state_key){key, hash_bytes(key), 0};
    }
    REQUIRE(world.keys[1].hash == world.keys[49].hash);
}

static size_t number_of(const struct state_entry *entry) {
    struct str key = state_entry_key(entry);
    uint32_t number = 0;
    if (key.length) memcpy(&number, key.data + 8, sizeof number);
    REQUIRE(number < world.key_count && str_equal(key, world.keys[number].bytes));
    return number;
}

static char byte_of(const struct model_entry *model, uint32_t at) {
    bool is_zero = at >= model->filled || at % 8 >= (at / 8 + model->pattern) % 11; /* Words of every width. */
    return (char)(is_zero ? 0 : (model->pattern + at) * (at * (model->pattern % 4) / 7 + 1));
}

static void compare(const struct state_entry *entry) {
    const struct model_entry *model = &world.now[number_of(entry)];
    REQUIRE(model->exists && entry->expiry_us == model->expiry_us && entry->value_length == model->length);
    REQUIRE((uintptr_t)entry->value % 8 == 0);
    for (uint32_t at = 0; at < model->length; at++) REQUIRE(entry->value[at] == byte_of(model, at));
}

static int64_t random_expiry(void) {
    if (chance(3)) return chance(50) ? EXPIRES_NEVER : INT64_MIN;
    return world.time_us - 10 + below(chance(20) ? 300 : 40);
}

static void maybe_change(struct state_shard *shard, struct state_entry *entry) {
    struct model_entry *model = &world.now[number_of(entry)];
    if (chance(20)) {
        model->length = below(chance(2) ? MAX_VALUE : 90);
        model->filled = MIN(model->filled, model->length);
        model->changed = true;
        state_resize(shard, entry, model->length);
    }
    if (number_of(entry) % 500 < 2 && chance(50)) {
        model->length = LARGE_VALUE;
        model->changed = true;
        state_resize(shard, entry, model->length);
    }
    if (chance(30)) {
        model->pattern = (uint8_t)below(256);
        model->filled = model->length;
        model->changed = true;
        for (uint32_t at = 0; at < model->length; at++) entry->value[at] = byte_of(model, at);
        state_touch(shard, entry);
    }
    if (chance(20)) {
        model->expiry_us = random_expiry();
        model->highest_expiry_us = MAX(model->highest_expiry_us, model->expiry_us);
        model->changed = true;
        state_set_expiry(shard, entry, model->expiry_us);
    }
}

static void maybe_delete(struct state_shard *shard, struct state_entry *entry) {
    struct model_entry *model = &world.now[number_of(entry)];
    if (!model->exists || !chance(world.delete_percent)) return;
    model->exists = false;
    state_delete(shard, entry);
}

static void find_some(void) {
    for (int left = 30; left > 0; left--) {
        size_t number = below(world.key_count);
        struct state_entry *entry;
        REQUIRE(state_find(keyed_state_shard(world.state, state_shard_of(world.keys[number].hash, SHARDS)),
                           world.keys[number].bytes, &entry, &err));
        REQUIRE((entry != NULL) == world.now[number].exists);
        if (entry) compare(entry);
    }
}

static void maybe_spill(void) {
    if (chance(world.spill_percent)) REQUIRE(keyed_state_spill(world.state, &err));
}

static void upsert(const size_t *numbers, size_t count, struct state_entry **entries) {
    struct state_shard *shard = keyed_state_shard(world.state, state_shard_of(world.keys[numbers[0]].hash, SHARDS));
    struct state_key keys[GROUP];
    bool created[GROUP];
    uint32_t new_length = below(3) * 20;
    for (size_t i = 0; i < count; i++) {
        keys[i] = world.keys[numbers[i]];
        keys[i].expiry_us = random_expiry();
    }
    REQUIRE(state_upsert(shard, keys, count, new_length, entries, created, &err));
    for (size_t i = 0; i < count; i++) {
        struct model_entry *model = &world.now[numbers[i]];
        REQUIRE(created[i] == !model->exists && number_of(entries[i]) == numbers[i]);
        if (created[i])
            *model = (struct model_entry){true, true, new_length, 0, 0, keys[i].expiry_us, keys[i].expiry_us};
        compare(entries[i]);
    }
}

static void upsert_some(bool only_existing) {
    size_t numbers[GROUP], count = 0, wanted = 1 + below(GROUP);
    unsigned shard = state_shard_of(world.keys[below(world.key_count)].hash, SHARDS);
    for (size_t tries = 0; tries < (size_t)4 * GROUP && count < wanted; tries++) {
        numbers[count] = below(world.key_count);
        count += state_shard_of(world.keys[numbers[count]].hash, SHARDS) == shard &&
                 (!only_existing || world.now[numbers[count]].exists);
    }
    struct state_entry *entries[GROUP];
    if (count) upsert(numbers, count, entries);
    for (size_t i = 0; i < count; i++) maybe_change(keyed_state_shard(world.state, shard), entries[i]);
    for (size_t i = 0; i < count && !only_existing; i++)
        maybe_delete(keyed_state_shard(world.state, shard), entries[i]);
    maybe_spill();
}

static bool comes_before(size_t a, size_t b) {
    const struct state_key *first = &world.keys[a], *second = &world.keys[b];
    return first->hash != second->hash ? first->hash < second->hash : str_compare(first->bytes, second->bytes) < 0;
}

static void scan(enum scan_kind kind, int64_t bound_us, bool may_change) {
    bool wanted[MAX_KEYS] = {0};
    for (size_t i = 0; i < world.key_count; i++) {
        const struct model_entry *model = &world.now[i];
        wanted[i] = model->exists &&
                    (kind == SCAN_ALL || (kind == SCAN_CHANGED ? model->changed : model->expiry_us <= bound_us));
    }
    keyed_state_scan(world.state, FAMILY_KEYS, kind, bound_us);
    size_t previous = MAX_KEYS;
    for (unsigned index = 0; index < SHARDS; index++) {
        struct state_shard *shard = keyed_state_shard(world.state, index);
        while (state_is_scanning(shard)) {
            struct state_entry *entries[GROUP];
            size_t count = 1 + below(GROUP);
            REQUIRE(state_scan_next(shard, entries, &count, &err));
            for (size_t i = 0; i < count; i++) {
                size_t number = number_of(entries[i]);
                REQUIRE(wanted[number] && (previous == MAX_KEYS || comes_before(previous, number)));
                wanted[previous = number] = false;
                compare(entries[i]);
                if (may_change) maybe_change(shard, entries[i]);
                if (may_change) maybe_delete(shard, entries[i]);
            }
            if (count) maybe_spill();
            if (count && may_change && kind == SCAN_ALL && chance(20)) upsert_some(true);
        }
    }
    for (size_t i = 0; i < world.key_count; i++) REQUIRE(!wanted[i]);
}

/* keyed.h lets an entry go only when every expiry that it had has passed. */
static void keep_lowered_entries(int64_t bound_us) {
    for (size_t i = 0; i < world.key_count; i++) {
        struct model_entry *model = &world.now[i];
        if (!model->exists || model->expiry_us > bound_us || model->highest_expiry_us <= bound_us) continue;
        struct state_entry *entry;
        upsert(&i, 1, &entry);
        model->expiry_us = model->highest_expiry_us;
        state_set_expiry(keyed_state_shard(world.state, state_shard_of(world.keys[i].hash, SHARDS)), entry,
                         model->expiry_us);
    }
}

static void save(void) {
    world.time_us += chance(30) ? 0 : below(chance(5) ? 200 : 8);
    int64_t bound_us = chance(10) ? INT64_MIN : chance(1) ? INT64_MAX : world.time_us, live = 0;
    keep_lowered_entries(bound_us);
    REQUIRE(keyed_state_save(world.state, bound_us, INT64_MIN, &err));
    for (size_t i = 0; i < world.key_count; i++) {
        world.now[i].changed = false;
        world.now[i].exists &= world.now[i].expiry_us > bound_us;
        live += world.now[i].exists;
    }
    int64_t keys = keyed_state_size(world.state).keys;
    REQUIRE(world.spill_percent ? keys >= live : keys == live);
}

static void close_state(void) {
    keyed_state_close(world.state);
    checkpoint_close(world.checkpoint);
}

static void open_state(enum checkpoint_access access) {
    world.checkpoint = open_checkpoint(access);
    world.state = keyed_state_open(world.checkpoint, "step", world.pool, &err);
    REQUIRE(world.state);
    keyed_state_set_limit(world.state, world.limit, world.limit / 2);
    memcpy(world.now, world.committed, sizeof world.now);
    maybe_spill();
}

static void run_batch(void) {
    for (size_t calls = below(chance(20) ? 30 : 5); calls > 0; calls--) upsert_some(false);
    find_some();
    if (chance(10)) REQUIRE(checkpoint_flush(world.checkpoint, &err));
    if (chance(40)) scan(SCAN_CHANGED, 0, chance(50));
    if (chance(60)) scan(SCAN_DUE, world.time_us + below(10), chance(70));
    if (chance(10)) scan(SCAN_ALL, 0, chance(50));
    if (chance(10)) scan(SCAN_CHANGED, 0, false);
    bool saves = chance(95), commits = saves && chance(95);
    if (saves) save();
    if (commits) {
        commit_batch(world.checkpoint);
        memcpy(world.committed, world.now, sizeof world.now);
        if (chance(10)) REQUIRE(checkpoint_shrink(world.checkpoint, &err));
        if (chance(95)) return;
    }
    close_state();
    open_state(CHECKPOINT_READ);
    scan(SCAN_ALL, 0, false);
    close_state();
    open_state(CHECKPOINT_WRITE);
}

START_TEST(agrees_with_a_plain_array) {
    static const unsigned spill_percents[] = {0, 3, 25, 100};
    static const size_t limits[] = {0, 32 << 10, 64 << 20};
    memset(&world, 0, sizeof world);
    world.random = (uint64_t)_i;
    world.spill_percent = spill_percents[_i % 4];
    world.limit = limits[_i % 3];
    world.key_count = 100 + below(MAX_KEYS - 100);
    world.time_us = -100;
    world.pool = chance(50) ? pool_new(3) : NULL;
    world.delete_percent = chance(25) ? 0 : below(60);
    world.shard_count = 4 << below(5);
    make_keys(chance(70));
    world.checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    REQUIRE(kv_put_i64((struct kv){world.checkpoint, "weir/keyed/step"}, "shards", world.shard_count, &err));
    commit_batch(world.checkpoint);
    checkpoint_close(world.checkpoint);
    open_state(CHECKPOINT_WRITE);
    for (int batch = 0; batch < 60; batch++) run_batch();
    scan(SCAN_ALL, 0, false);

    REQUIRE(keyed_state_save(world.state, INT64_MAX, INT64_MIN, &err));
    commit_batch(world.checkpoint);
    ck_assert_uint_eq(keyed_state_memory(world.state), 0);
    close_state();
    ck_assert_int_eq(run_sql("SELECT count(*) FROM blobs"), 0);
    pool_free(world.pool);
}
END_TEST

void add_tests(TCase *tests) {
    const char *seeds = getenv("WEIR_TEST_SEEDS");
    tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
    tcase_add_loop_test(tests, agrees_with_a_plain_array, 0, seeds ? (int)strtol(seeds, NULL, 10) : 12);
}
