#include "connectors/files/excerpt.h"

#include "connectors/common/formats/records/record_format.h"
#include "connectors/common/formats/records/signature.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#define STEP ((int64_t)64 << 10)
/* A header, with the title above it, must end within this many bytes. */
#define PREAMBLE_SIZE ((int64_t)256 << 10)

static int64_t count_lines(const char *at, size_t length) {
    int64_t count = 0;
    for (const char *end = at + length; (at = memchr(at, '\n', (size_t)(end - at))); at++) count++;
    return count;
}

static const char *first_newline(const char *at, size_t length) { return memchr(at, '\n', length); }

static const char *first_not_nul(const char *at, size_t length) {
    for (const char *end = at + length; at < end; at++)
        if (*at) return at;
    return NULL;
}

/* Moves `*offset` to the first byte that `find` accepts, or to `end`. */
static bool seek(const struct cancel *stopping, int fd, int64_t *offset, int64_t end,
                 const char *(*find)(const char *at, size_t length)) {
    AUTO_FREE char *bytes = mem_alloc(STEP);
    for (; *offset < end; *offset = MIN(*offset + STEP, end)) {
        size_t length = (size_t)MIN(STEP, end - *offset);
        if (cancel_is_set(stopping) || !read_whole(fd, bytes, length, *offset)) return false;
        const char *found = find(bytes, length);
        if (!found) continue;
        *offset += found - bytes;
        break;
    }
    return true;
}

bool excerpt_skip(struct position *position, int fd, int64_t end, const struct cancel *stopping) {
    AUTO_FREE char *bytes = mem_alloc(STEP);
    struct position next = *position;
    int64_t stop = next.offset;
    for (int64_t offset = stop; offset < end; offset += STEP) {
        size_t length = (size_t)MIN(STEP, end - offset);
        if (cancel_is_set(stopping) || !read_whole(fd, bytes, length, offset)) return false;
        const char *last = memrchr(bytes, '\n', length);
        if (last) stop = offset + (last + 1 - bytes);
        next.lines += count_lines(bytes, length);
    }
    if (!position_move(&next, fd, stop)) return false;
    *position = next;
    return true;
}

/* Nothing compressed, no archive and no UTF-16 can be cut at a newline byte. */
static bool is_compressed(int fd) {
    char start[TAIL_HEAD_SIZE];
    struct error ignored;
    ssize_t length = fs_read_at(fd, start, sizeof start, 0, "", &ignored);
    struct signature signature = signature_of((struct str){start, (size_t)MAX(length, 0)}, NULL);
    return signature.compression || signature.encoding || signature.problem;
}

/* Appends the lines before the first record, as far as they come before `offset`. */
static bool append_preamble(struct buffer *out, int fd, int64_t offset, const struct decoder *decoder,
                            const struct cancel *stopping) {
    if (!decoder->has_header) return true;
    int64_t start = 0;
    if (!seek(stopping, fd, &start, offset, first_not_nul)) return false;
    size_t length = (size_t)MIN(offset - start, PREAMBLE_SIZE);
    AUTO_FREE char *bytes = mem_zalloc(length + 1);
    if (!read_whole(fd, bytes, length, start)) return false;
    buffer_append(out, bytes, decoder->format->records->header_size(decoder, (struct str){bytes, length}));
    return true;
}

/* Whether the file still has `text` at `offset`, as far as its two ends tell. */
static bool still_has(int fd, struct str text, int64_t offset) {
    char bytes[TAIL_EDGE_SIZE];
    size_t length = MIN(text.length, sizeof bytes), last = text.length - length;
    return read_whole(fd, bytes, length, offset + (int64_t)last) && memcmp(bytes, text.data + last, length) == 0 &&
           read_whole(fd, bytes, length, offset) && memcmp(bytes, text.data, length) == 0;
}

enum excerpt_outcome excerpt_take(struct excerpt *excerpt, int fd, const struct position *from, int64_t end,
                                  int64_t budget, const struct decoder *decoder, const struct cancel *stopping,
                                  struct arena *arena) {
    if (is_compressed(fd)) return EXCERPT_NOT_TEXT;
    /* A writer that does not append goes on at its old offset after a truncation, and leaves zeros before that. */
    int64_t start = from->offset;
    if (start == 0 && !seek(stopping, fd, &start, end, first_not_nul)) return EXCERPT_UNREADABLE;
    int64_t first_end = start;
    if (!seek(stopping, fd, &first_end, end, first_newline)) return EXCERPT_UNREADABLE;
    if (first_end >= end) return EXCERPT_NONE;

    /* Of a line that is too long, enough is taken for the decoder to say so. */
    int64_t first_size = first_end + 1 - start, longest = (int64_t)decoder_record_limit(decoder) + 3;
    bool cut = first_size > MAX(budget, longest);
    size_t length = (size_t)(cut ? longest : MAX(first_size, MIN(budget, end - start)));
    AUTO_BUFFER struct buffer preamble = {0};
    if (!append_preamble(&preamble, fd, from->offset, decoder, stopping)) return EXCERPT_UNREADABLE;
    char *lines = arena_alloc(arena, preamble.length + length + 1);
    char *body = bytes_put(lines, preamble.data, preamble.length);
    if (!read_whole(fd, body, length, start)) return EXCERPT_UNREADABLE;
    excerpt->is_last = start + (int64_t)length == end;
    if (!cut) {
        const char *last = memrchr(body, '\n', length);
        if (!last) return EXCERPT_UNREADABLE;
        length = (size_t)(last + 1 - body);
    }
    if (!position_move(&excerpt->next, fd, start + (cut ? first_size : (int64_t)length)) ||
        !still_has(fd, (struct str){body, length}, start) || !position_holds(from, fd))
        return EXCERPT_UNREADABLE;
    if (cut) body[length++] = '\n';
    excerpt->next.lines = from->lines + count_lines(body, length);
    excerpt->lines = (struct str){lines, preamble.length + length};
    excerpt->lines_left_out = from->lines - count_lines(lines, preamble.length);
    return EXCERPT_TAKEN;
}
