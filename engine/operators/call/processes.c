#include "engine/operators/call/processes.h"

#include "core/base/budget.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/time/interval_text.h"
#include "core/values/value_read.h"

#include <errno.h>
#include <unistd.h>

#define EXIT_WAIT_US US_PER_SECOND
#define READ_BYTES ((size_t)64 << 10)
#define MOST_AHEAD_BYTES ((size_t)32 << 20)
#define LONGEST_ANSWER ((size_t)16 << 20)

enum { POLL_INPUT, POLL_OUTPUT, POLL_ERRORS, POLLS };

struct process {
    struct child child;
    struct buffer output;
    size_t taken,
        searched; /* Of `output`: what has been handed out, and what is known to hold no further line's end. */
    struct str unsent;
    uint32_t owed;   /* The answers that have yet to be taken. */
    bool has_closed; /* Its output has ended. */
};

struct exchange {
    struct processes *processes;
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
        child_stop(&process->child, process->owed ? 0 : until_us - clock_steady_us());
        buffer_free(&process->output);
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

static struct str untaken(const struct process *process) {
    return process->output.length
               ? (struct str){process->output.data + process->taken, process->output.length - process->taken}
               : STR("");
}

static void receive(struct process *process) {
    struct buffer *output = &process->output;
    if (process->taken) {
        output->length -= process->taken;
        memmove(output->data, output->data + process->taken, output->length);
        process->searched -= process->taken;
        process->taken = 0;
    }
    ssize_t got = read(process->child.output, buffer_reserve(output, READ_BYTES), READ_BYTES);
    if (got > 0)
        output->length += (size_t)got;
    else
        process->has_closed = got == 0 || (errno != EAGAIN && errno != EINTR);
}

/* A process whose turn is yet to come is read only so far ahead. After that its pipe holds it back. */
static bool wants_output(const struct processes *processes, const struct process *process) {
    return process->owed && !process->has_closed &&
           (process == processes->answering ||
            process->output.length < budget_share(16, MOST_AHEAD_BYTES) / processes->count);
}

/* One wait, after which every process is served that is ready. */
static void serve(struct processes *processes, int64_t timeout_us) {
    AUTO_FREE struct pollfd *all = mem_alloc(processes->count * POLLS * sizeof *all);
    for (size_t i = 0; i < processes->count; i++) {
        const struct process *process = &processes->items[i];
        struct pollfd *polls = &all[i * POLLS];
        polls[POLL_INPUT] =
            (struct pollfd){.fd = process->unsent.length ? process->child.input : -1, .events = POLLOUT};
        polls[POLL_OUTPUT] =
            (struct pollfd){.fd = wants_output(processes, process) ? process->child.output : -1, .events = POLLIN};
        polls[POLL_ERRORS] = (struct pollfd){.fd = process->child.errors, .events = POLLIN};
    }
    wait_poll(processes->stopping, all, processes->count * POLLS, timeout_us);
    for (size_t i = 0; i < processes->count; i++) {
        const struct pollfd *polls = &all[i * POLLS];
        if (polls[POLL_ERRORS].revents) child_read_errors(&processes->items[i].child);
        if (polls[POLL_INPUT].revents) send_more(&processes->items[i]);
        if (polls[POLL_OUTPUT].revents) receive(&processes->items[i]);
    }
}

/* Where the next answer ends, or NULL while it is not whole. */
static const char *find_line_end(struct process *process) {
    size_t left = process->output.length - process->searched;
    const char *end = left ? memchr(process->output.data + process->searched, '\n', left) : NULL;
    process->searched = end ? (size_t)(end + 1 - process->output.data) : process->output.length;
    return end;
}

static const char *await_line_end(const struct exchange *exchange, struct process *process) {
    struct processes *processes = exchange->processes;
    int64_t due_us = saturating_add(clock_steady_us(), processes->timeout_us);
    for (;;) {
        serve(processes, due_us - clock_steady_us());
        const char *end = find_line_end(process);
        if (end) return end;
        if (cancel_is_set(processes->stopping))
            error_cancelled(exchange->err);
        else if (untaken(process).length > LONGEST_ANSWER)
            fail_as_bad_answer(exchange, process, untaken(process), "goes on past 16 MiB");
        else if (process->has_closed)
            fail_as_exited(exchange, process);
        else if (clock_steady_us() >= due_us)
            fail(exchange, process,
                 "gave no answer within its timeout of %s (it must end each answer with a newline, and flush its "
                 "output)",
                 duration_text(processes->timeout_us).text);
        else
            continue;
        return NULL;
    }
}

/* For a process that owes no more answers. */
static bool check_done(const struct exchange *exchange, struct process *process) {
    if (untaken(process).length) return fail_as_bad_answer(exchange, process, untaken(process), "answers no row");
    if (process->output.capacity > 4 * READ_BYTES) buffer_free(&process->output);
    process->output.length = process->taken = process->searched = 0;
    return !process->unsent.length || fail(exchange, process, "answered rows that it had not been sent yet");
}

bool processes_send(struct processes *processes, const char *lines, const size_t *starts, uint32_t count,
                    struct error *err) {
    if (!processes_check_silent(processes, err)) return false;
    for (size_t i = 0; i < processes->count; i++) {
        size_t first = count * i / processes->count, end = count * (i + 1) / processes->count;
        processes->items[i].owed = (uint32_t)(end - first);
        processes->items[i].unsent = (struct str){lines + starts[first], starts[end] - starts[first]};
    }
    processes->answering = processes->items;
    return true;
}

bool processes_take_answer(struct processes *processes, struct str *answer, struct error *err) {
    struct exchange exchange = {processes, err};
    for (; !processes->answering->owed; processes->answering++)
        if (!check_done(&exchange, processes->answering)) return false;
    struct process *process = processes->answering;
    const char *end = find_line_end(process);
    if (!end && !(end = await_line_end(&exchange, process))) return false;
    *answer = (struct str){untaken(process).data, (size_t)(end - untaken(process).data)};
    process->taken = process->searched;
    process->owed--;
    return true;
}

bool processes_refuse_answer(struct processes *processes, struct str answer, const char *why, struct error *err) {
    processes->answering->owed++; /* So it is stopped without a wait. */
    return fail_as_bad_answer(&(struct exchange){processes, err}, processes->answering, answer, why);
}

bool processes_check_silent(struct processes *processes, struct error *err) {
    struct exchange exchange = {processes, err};
    for (size_t i = 0; i < processes->count; i++) {
        receive(&processes->items[i]);
        if (!check_done(&exchange, &processes->items[i])) return false;
    }
    return true;
}
