#include "connectors/files/damage.h"

#include "core/base/memory.h"

struct damaged_file {
    uint64_t version; /* A hash of its path and stamp. */
    const char *damage;
};

static uint64_t version_of(const struct input *input) { return stamp_hash(str_of(input->path), input->stamp); }

static bool discard(void *stopping, struct str text, struct error *err) {
    (void)text;
    return !cancel_is_set(stopping) || error_cancelled(err);
}

bool damage_test(struct input *input, const struct cancel *stopping, struct error *err) {
    return input_decompress(input, discard, (void *)stopping, err);
}

static const char *known_damage(const struct damaged_files *known, const struct input *input) {
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].version == version_of(input)) return known->items[i].damage;
    return NULL;
}

void damage_apply_known(const struct damaged_files *known, struct input *input) {
    const char *damage = known_damage(known, input);
    if (damage) input->damage = mem_strdup(damage);
}

/* The caller frees it. NULL also when the file cannot be read now: the next attempt meets that. */
static char *test_again(const struct input *input, const struct cancel *stopping) {
    struct input copy = {input->path, input->stamp, input->storage};
    struct error ignored;
    if (input_start(&copy, &ignored) && input_is_open(&copy)) damage_test(&copy, stopping, &ignored);
    input_close(&copy);
    mem_free(copy.refusal);
    return copy.damage;
}

bool damage_find(struct damaged_files *known, const struct reader *reader) {
    bool any_trusted = false;
    for (size_t i = 0; i < reader->count; i++) any_trusted |= reader->inputs[i].is_trusted;
    size_t before = known->count;
    /* Also the files that the batch did not get to, so that one more attempt is enough. */
    for (size_t i = 0; any_trusted && i < reader->count; i++) {
        const struct input *input = &reader->inputs[i];
        if (input->changed || known_damage(known, input)) continue;
        AUTO_FREE char *damage = input->damage ? mem_strdup(input->damage) : test_again(input, reader->stopping);
        if (!damage) continue;
        ARENA_PUSH(known->arena, known->items, known->count,
                   (struct damaged_file){version_of(input), arena_strdup(known->arena, damage)});
    }
    return known->count > before;
}
