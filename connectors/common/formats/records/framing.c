#include "connectors/common/formats/records/framing.h"

const char *too_long_message(size_t limit, struct arena *arena) {
    return arena_printf(arena, "the record is longer than max_record_size (%zu bytes); raise that if it is meant to be",
                        limit);
}

bool frame_skip_line(struct window *window) {
    window->at = line_end(window->at);
    return pass_break(window, window->at);
}
