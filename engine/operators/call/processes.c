#include "engine/operators/call/processes.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/time/interval_text.h"
#include "core/values/value_read.h"

#include <errno.h>
#include <unistd.h>

#define EXIT_WAIT_US US_PER_SECOND
#define READ_BYTES ((size_t)64 << 10)
#define LONGEST_ANSWER ((size_t)16 << 20)

enum { POLL_INPUT, POLL_OUTPUT, POLL_ERRORS, POLLS };

struct process {
    struct child child;
    struct buffer unfinished; /* The start of its next answer. */
    struct str unsent;
    uint32_t next, end; /* The lines that it has yet to answer. */
    int64_t due_us;
};

struct exchange {
    struct processes *processes;
    answer_reader *take;
    void *context;
    struct error *err;
};

bool processes_start(struct processes *processes, struct error *err) {
    processes->items = mem_zalloc(processes->count * sizeof *processes->items);
    for (size_t i = 0; i < processes->count; i++)
        if (!child_start(&processes->items[i].child, processes->program, -1, err)) return false;
    return true;
}

void processes_stop(struct processes *processes) {
    if (!processes->items) return;
    for (size_t i = 0; i < processes->count; i++)
        if (processes->items[i].child.pid) fd_close(&processes->items[i].child.input);
    int64_t until_us = clock_steady_us() + EXIT_WAIT_US;
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->items[i];
        child_stop(&process->child, process->next < process->end ? 0 : until_us - clock_steady_us());
        buffer_free(&process->unfinished);
    }
    mem_free(processes->items);
    processes->items = NULL;
}

PRINTF_LIKE(3) static bool fail(const struct exchange *exchange, struct process *process, const char *format, ...) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer tail = {.arena = arena};
    const char *what = ARENA_FORMAT(arena, format);
    child_append_tail(&process->child, &tail);
    return error_set(exchange->err, ERR_TRANSIENT, "'%s' %s%s", exchange->processes->program->words[0], what,
                     buffer_text(&tail));
}

static bool fail_as_exited(const struct exchange *exchange, struct process *process) {
    AUTO_BUFFER struct buffer how = {0};
    if (child_wait(&process->child, NULL, EXIT_WAIT_US))
        child_append_ending(&process->child, &how);
    else
        buffer_append_text(&how, "closed its standard output");
    return fail(exchange, process, "%s before it had answered every row", buffer_text(&how));
}

static bool fail_as_bad_answer(const struct exchange *exchange, struct process *process, struct str line,
                               const char *why) {
    AUTO_ARENA struct arena *arena = arena_new();
    return fail(exchange, process,
                "wrote `%s`, which %s (write one JSON object a line for each row, and all else to standard error)",
                value_excerpt(arena, line), why);
}

/* A failed write is no error yet: the program will exit or time out, which gives a better message. */
static void send_more(struct process *process) {
    ssize_t sent = write(process->child.input, process->unsent.data, process->unsent.length);
    if (sent > 0) process->unsent = (struct str){process->unsent.data + sent, process->unsent.length - (size_t)sent};
    if (sent < 0 && errno != EAGAIN && errno != EINTR) fd_close(&process->child.input);
}

static bool receive(const struct exchange *exchange, struct process *process) {
    struct buffer *held = &process->unfinished;
    char *fresh = buffer_reserve(held, READ_BYTES);
    ssize_t got = read(process->child.output, fresh, READ_BYTES);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return true;
    if (got <= 0) return process->next == process->end || fail_as_exited(exchange, process);

    const char *start = held->data, *end = fresh + got;
    for (const char *at = fresh; process->next < process->end && (at = memchr(at, '\n', (size_t)(end - at)));) {
        struct str line = {start, (size_t)(at - start)};
        ASSERT(exchange->take);
        const char *problem = exchange->take(exchange->context, process->next, line);
        if (problem) return fail_as_bad_answer(exchange, process, line, problem);
        process->next++;
        start = ++at;
    }
    if (start != held->data) process->due_us = saturating_add(clock_steady_us(), exchange->processes->timeout_us);
    held->length = (size_t)(end - start);
    memmove(held->data, start, held->length);
    if (held->length > LONGEST_ANSWER)
        return fail_as_bad_answer(exchange, process, buffer_str(held), "goes on past 16 MiB");
    if (process->next < process->end) return true;
    if (held->length) return fail_as_bad_answer(exchange, process, buffer_str(held), "answers no row");
    return !process->unsent.length || fail(exchange, process, "answered rows that it had not been sent yet");
}

static bool serve(const struct exchange *exchange, struct process *process, const struct pollfd *polls) {
    if (polls[POLL_ERRORS].revents) child_read_errors(&process->child);
    if (polls[POLL_INPUT].revents) send_more(process);
    if (polls[POLL_OUTPUT].revents && !receive(exchange, process)) return false;
    if (process->next == process->end || clock_steady_us() < process->due_us) return true;
    return fail(
        exchange, process,
        "gave no answer within its timeout of %s (it must end each answer with a newline, and flush its output)",
        duration_text(exchange->processes->timeout_us).text);
}

/* Returns whether any answer is outstanding. */
static bool fill_polls(const struct processes *processes, struct pollfd *polls) {
    bool waiting = false;
    for (size_t i = 0; i < processes->count; i++, polls += POLLS) {
        const struct process *process = &processes->items[i];
        bool busy = process->next < process->end;
        polls[POLL_INPUT] =
            (struct pollfd){.fd = process->unsent.length ? process->child.input : -1, .events = POLLOUT};
        polls[POLL_OUTPUT] = (struct pollfd){.fd = busy ? process->child.output : -1, .events = POLLIN};
        polls[POLL_ERRORS] = (struct pollfd){.fd = process->child.errors, .events = POLLIN};
        waiting |= busy;
    }
    return waiting;
}

/* Until the first outstanding answer is overdue. */
static int64_t time_left_us(const struct processes *processes) {
    int64_t due_us = INT64_MAX;
    for (size_t i = 0; i < processes->count; i++)
        if (processes->items[i].next < processes->items[i].end) due_us = MIN(due_us, processes->items[i].due_us);
    return due_us - clock_steady_us();
}

bool processes_exchange(struct processes *processes, const char *lines, const size_t *starts, uint32_t count,
                        answer_reader *take, void *context, struct error *err) {
    if (!processes_check_silent(processes, err)) return false;
    for (size_t i = 0; i < processes->count; i++) {
        struct process *process = &processes->items[i];
        process->next = (uint32_t)(count * i / processes->count);
        process->end = (uint32_t)(count * (i + 1) / processes->count);
        process->unsent = (struct str){lines + starts[process->next], starts[process->end] - starts[process->next]};
        process->due_us = saturating_add(clock_steady_us(), processes->timeout_us);
    }
    struct exchange exchange = {processes, take, context, err};
    AUTO_FREE struct pollfd *polls = mem_alloc(processes->count * POLLS * sizeof *polls);
    while (fill_polls(processes, polls)) {
        if (cancel_is_set(processes->stopping)) return error_cancelled(err);
        wait_poll(processes->stopping, polls, processes->count * POLLS, time_left_us(processes));
        for (size_t i = 0; i < processes->count; i++)
            if (!serve(&exchange, &processes->items[i], &polls[i * POLLS])) return false;
    }
    return true;
}

bool processes_check_silent(struct processes *processes, struct error *err) {
    struct exchange exchange = {.processes = processes, .err = err};
    for (size_t i = 0; i < processes->count; i++)
        if (!receive(&exchange, &processes->items[i])) return false;
    return true;
}
