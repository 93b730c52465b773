/* Framing for a format in which each line is one record. */
#include "connectors/common/formats/records/record_format.h"

/* False when the window has no whole line. Of a line that is too long, the rest stays in the window. */
static inline bool frame_line(struct window *window, size_t limit, struct frame *frame) {
    if (window->at == window->end) return false;
    const char *stop = line_end(window->at);
    *frame = (struct frame){{window->at, (size_t)(stop - window->at)}, window->line};
    if (LIKELY(frame->text.length <= limit)) return skip_line_break(window, stop);
    frame_mark_too_long(frame, limit);
    window->at = stop;
    return true;
}

void lines_guess(struct range_job *job, struct window window) {
    for (size_t limit = decoder_record_limit(job->stream->decoder);; job->guessed.count++) {
        job->after_guess = window;
        struct frame *frame = frames_reserve(&job->guessed, job->piece->arena);
        if (!frame_line(&window, limit, frame) || frame->flaw) return;
    }
}

bool lines_frame(struct range_job *job, struct window *window, const char *stop, struct frames *frames) {
    struct stream *stream = job->stream;
    for (;; frames->count++) {
        if (stream->is_skipping && !frame_skip_line(window)) return false;
        stream->is_skipping = false;
        if (window->at >= stop) return true;
        struct frame *frame = frames_reserve(frames, job->piece->arena);
        if (!frame_line(window, decoder_record_limit(stream->decoder), frame)) return false;
        stream->is_skipping = frame->flaw;
    }
}

/* An empty text, as the sink writes it, is a row where it is the whole message. */
const char *lines_frame_message(struct message_framer *framer, struct str text) {
    struct window window = {text.data, text.data + text.length, true, true, 1};
    if (!text.length) message_add_frame(framer, text, NULL);
    for (struct frame frame; frame_line(&window, text.length, &frame);) message_add_frame(framer, frame.text, NULL);
    return NULL;
}
