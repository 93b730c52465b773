#include "engine/operators/call/crew.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/time/interval_text.h"
#include "core/values/value_read.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define STOP_CHECK_MS 100
#define PATIENCE_US US_PER_SECOND
#define READ_BYTES ((size_t)64 << 10)
#define LONGEST_ANSWER ((size_t)16 << 20)

enum { POLL_INPUT, POLL_OUTPUT, POLL_ERRORS, POLLS };

struct worker {
    struct child child;
    struct buffer unfinished; /* The start of its next answer. */
    struct str unsent;
    uint32_t next, end; /* The lines that it has yet to answer. */
    int64_t due_us;
};

struct exchange {
    struct crew *crew;
    answer_reader *take;
    void *context;
    struct error *err;
};

bool crew_start(struct crew *crew, struct error *err) {
    crew->workers = mem_zalloc(crew->count * sizeof *crew->workers);
    for (size_t i = 0; i < crew->count; i++)
        if (!child_start(&crew->workers[i].child, crew->program, -1, err)) return false;
    return true;
}

void crew_stop(struct crew *crew) {
    if (!crew->workers) return;
    for (size_t i = 0; i < crew->count; i++)
        if (crew->workers[i].child.pid) fd_close(&crew->workers[i].child.input);
    int64_t until_us = clock_steady_us() + PATIENCE_US;
    for (size_t i = 0; i < crew->count; i++) {
        struct worker *worker = &crew->workers[i];
        child_stop(&worker->child, worker->next < worker->end ? 0 : until_us - clock_steady_us());
        buffer_free(&worker->unfinished);
    }
    mem_free(crew->workers);
    crew->workers = NULL;
}

PRINTF_LIKE(3) static bool fail(const struct exchange *exchange, struct worker *worker, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer tail = {.arena = arena};
    va_list args;
    va_start(args, format);
    const char *what = arena_vprintf(arena, format, args);
    va_end(args);
    child_append_tail(&worker->child, &tail);
    return error_set(exchange->err, ERR_TRANSIENT, "'%s' %s%s", exchange->crew->program->words[0], what,
                     buffer_text(&tail));
}

static bool fail_as_gone(const struct exchange *exchange, struct worker *worker) {
    AUTO_BUFFER struct buffer how = {0};
    if (child_wait(&worker->child, PATIENCE_US))
        child_append_ending(&worker->child, &how);
    else
        buffer_append_text(&how, "closed its standard output");
    return fail(exchange, worker, "%s before it had answered every row", buffer_text(&how));
}

static bool fail_as_nonsense(const struct exchange *exchange, struct worker *worker, struct str line, const char *why) {
    AUTO_ARENA struct arena *arena = arena_new();
    return fail(exchange, worker,
                "wrote `%s`, which %s (write one JSON object a line for each row, and all else to standard error)",
                value_excerpt(arena, line), why);
}

/* A program that has closed its input shows that by its silence or its end. */
static void send_more(struct worker *worker) {
    ssize_t sent = write(worker->child.input, worker->unsent.data, worker->unsent.length);
    if (sent > 0) worker->unsent = (struct str){worker->unsent.data + sent, worker->unsent.length - (size_t)sent};
    if (sent < 0 && errno != EAGAIN && errno != EINTR) fd_close(&worker->child.input);
}

static bool receive(const struct exchange *exchange, struct worker *worker) {
    struct buffer *held = &worker->unfinished;
    char *fresh = buffer_reserve(held, READ_BYTES);
    ssize_t got = read(worker->child.output, fresh, READ_BYTES);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return true;
    if (got <= 0) return worker->next == worker->end || fail_as_gone(exchange, worker);

    const char *start = held->data, *end = fresh + got;
    for (const char *at = fresh; worker->next < worker->end && (at = memchr(at, '\n', (size_t)(end - at)));) {
        struct str line = {start, (size_t)(at - start)};
        ASSERT(exchange->take);
        const char *problem = exchange->take(exchange->context, worker->next, line);
        if (problem) return fail_as_nonsense(exchange, worker, line, problem);
        worker->next++;
        start = ++at;
    }
    if (start != held->data) worker->due_us = saturating_add(clock_steady_us(), exchange->crew->timeout_us);
    held->length = (size_t)(end - start);
    memmove(held->data, start, held->length);
    if (held->length > LONGEST_ANSWER)
        return fail_as_nonsense(exchange, worker, buffer_str(held), "goes on past 16 MiB");
    if (worker->next < worker->end) return true;
    if (held->length) return fail_as_nonsense(exchange, worker, buffer_str(held), "answers no row");
    return !worker->unsent.length || fail(exchange, worker, "answered rows that it had not been sent yet");
}

static bool serve(const struct exchange *exchange, struct worker *worker, const struct pollfd *polls) {
    if (polls[POLL_ERRORS].revents) child_read_errors(&worker->child);
    if (polls[POLL_INPUT].revents) send_more(worker);
    if (polls[POLL_OUTPUT].revents && !receive(exchange, worker)) return false;
    if (worker->next == worker->end || clock_steady_us() < worker->due_us) return true;
    return fail(
        exchange, worker,
        "gave no answer within its timeout of %s (it must end each answer with a newline, and flush its output)",
        duration_text(exchange->crew->timeout_us).text);
}

/* Returns whether any answer is outstanding. */
static bool fill_polls(const struct crew *crew, struct pollfd *polls) {
    bool waiting = false;
    for (size_t i = 0; i < crew->count; i++, polls += POLLS) {
        const struct worker *worker = &crew->workers[i];
        bool busy = worker->next < worker->end;
        polls[POLL_INPUT] = (struct pollfd){.fd = worker->unsent.length ? worker->child.input : -1, .events = POLLOUT};
        polls[POLL_OUTPUT] = (struct pollfd){.fd = busy ? worker->child.output : -1, .events = POLLIN};
        polls[POLL_ERRORS] = (struct pollfd){.fd = worker->child.errors, .events = POLLIN};
        waiting |= busy;
    }
    return waiting;
}

bool crew_exchange(struct crew *crew, const char *lines, const size_t *starts, uint32_t count, answer_reader *take,
                   void *context, struct error *err) {
    if (!crew_check_silent(crew, err)) return false;
    for (size_t i = 0; i < crew->count; i++) {
        struct worker *worker = &crew->workers[i];
        worker->next = (uint32_t)(count * i / crew->count);
        worker->end = (uint32_t)(count * (i + 1) / crew->count);
        worker->unsent = (struct str){lines + starts[worker->next], starts[worker->end] - starts[worker->next]};
        worker->due_us = saturating_add(clock_steady_us(), crew->timeout_us);
    }
    struct exchange exchange = {crew, take, context, err};
    AUTO_FREE struct pollfd *polls = mem_alloc(crew->count * POLLS * sizeof *polls);
    while (fill_polls(crew, polls)) {
        if (cancel_is_set(crew->stopping)) return error_cancelled(err);
        (void)poll(polls, crew->count * POLLS, STOP_CHECK_MS);
        for (size_t i = 0; i < crew->count; i++)
            if (!serve(&exchange, &crew->workers[i], &polls[i * POLLS])) return false;
    }
    return true;
}

bool crew_check_silent(struct crew *crew, struct error *err) {
    struct exchange exchange = {.crew = crew, .err = err};
    for (size_t i = 0; i < crew->count; i++)
        if (!receive(&exchange, &crew->workers[i])) return false;
    return true;
}
