#include "daemon/service/progress.h"

struct progress progress_copy(const struct progress *progress, struct arena *arena) {
    struct source_progress *sources = ARENA_ARRAY(arena, struct source_progress, progress->source_count);
    for (size_t i = 0; i < progress->source_count; i++) {
        sources[i] = progress->sources[i];
        sources[i].name = arena_strdup(arena, sources[i].name);
        if (!sources[i].lag_unit) sources[i].lag_unit = "";
    }
    struct state_progress *states = ARENA_ARRAY(arena, struct state_progress, progress->state_count);
    for (size_t i = 0; i < progress->state_count; i++) {
        states[i] = progress->states[i];
        states[i].id = arena_strdup(arena, states[i].id);
    }
    struct progress copy = *progress;
    copy.sources = sources;
    copy.states = states;
    return copy;
}
