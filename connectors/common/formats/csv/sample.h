/* A look at a file's first records, which are the same however its bytes were cut up. */
#pragma once

#include "connectors/common/formats/csv/framing.h"

struct csv_sample {
    struct csv_dialect dialect;
    size_t max_record_size;
    struct window window;
    size_t records_left, bytes_left;
    bool needs_more_bytes; /* It ended early, and the file has more bytes: whatever it showed does not count. */
};

static inline struct csv_sample csv_sample_of(struct csv_dialect dialect, size_t max_record_size, struct window window,
                                              size_t records) {
    return (struct csv_sample){dialect, max_record_size, window, records, (size_t)64 << 10};
}

/* The next record that is neither blank nor flawed. */
static inline bool csv_sample_next(struct csv_sample *sample, struct csv_cursor *record) {
    while (sample->records_left && sample->bytes_left) {
        struct frame frame;
        if (!csv_frame_next(&sample->window, sample->dialect, sample->max_record_size, &frame)) {
            sample->needs_more_bytes = !sample->window.last;
            return false;
        }
        if (is_long(frame.flaw)) return false;
        sample->bytes_left -= MIN(sample->bytes_left, frame.text.length + 1);
        if (frame.flaw || csv_is_blank(sample->dialect, frame.text)) continue;
        sample->records_left--;
        *record = csv_cursor_of(sample->dialect, frame.text);
        return true;
    }
    return false;
}
