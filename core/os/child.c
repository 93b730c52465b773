#include "core/os/child.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/os/wait.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TERMINATION_US (500 * US_PER_MS)
/* A program that never stops writing must not keep its reader from the clock. */
#define MOST_READS 64

static char *runnable(const char *folder, struct str within, const char *name) {
    const char *first = within.length ? within.data : name;
    char *path = mem_printf("%s%s%.*s%s%s", *first == '/' ? "" : folder, *first == '/' ? "" : "/", STR_ARGS(within),
                            within.length ? "/" : "", name);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0) return path;
    mem_free(path);
    return NULL;
}

char *program_find(const struct program *program) {
    const char *name = program->words[0], *search = "/usr/local/bin:/usr/bin:/bin";
    if (strchr(name, '/')) return runnable(program->folder, STR(""), name);
    for (const char *const *variable = program->environment; *variable; variable++)
        if (strncmp(*variable, "PATH=", 5) == 0) search = *variable + 5;
    while (*search) {
        size_t length = strcspn(search, ":");
        char *path = length ? runnable(program->folder, (struct str){search, length}, name) : NULL;
        if (path) return path;
        search += length + (search[length] == ':');
    }
    return NULL;
}

/* `ours` is which end stays here: 0 to read, 1 to write. */
static bool open_pipe(int ours, int *our_end, int *its_end) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return false;
    *our_end = ends[ours];
    *its_end = ends[!ours];
    return fcntl(*our_end, F_SETFL, O_NONBLOCK) == 0;
}

/* Returns an errno value, or 0. */
static int spawn(pid_t *pid, const char *path, const struct program *program, const int standard[3]) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++) posix_spawn_file_actions_adddup2(&actions, standard[fd], fd);
    posix_spawn_file_actions_addchdir_np(&actions, program->folder);
#if __GLIBC_PREREQ(2, 34)
    posix_spawn_file_actions_addclosefrom_np(&actions, 3); /* A library may have opened one without O_CLOEXEC. */
#endif

    /* What the unit grants is for weir, which keeps it. The set is this thread's own. */
    (void)prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);

    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn(pid, path, &actions, &attributes, (char *const *)program->words,
                              (char *const *)program->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/*
 * Has the kernel kill the child's process group when this process ends in any way. Closing either end of a pipe
 * signals the owner of the other. PR_SET_PDEATHSIG would miss the child's own children, and fire when a thread ends.
 */
static int tie(struct child *child) {
    for (size_t i = 0; i < COUNT_OF(child->tether); i++) {
        int fd = child->tether[i];
        if (fcntl(fd, F_SETOWN, -child->pid) != 0 || fcntl(fd, F_SETSIG, SIGKILL) != 0 ||
            fcntl(fd, F_SETFL, O_ASYNC) != 0)
            return errno;
    }
    return 0;
}

static void close_pipes(struct child *child) {
    fd_close(&child->tether[0]);
    fd_close(&child->tether[1]);
    fd_close(&child->input);
    fd_close(&child->output);
    fd_close(&child->errors);
}

bool child_start(struct child *child, const struct program *program, int input_fd, struct error *err) {
    const char *name = program->words[0];
    *child = (struct child){.input = -1, .output = -1, .errors = -1, .tether = {-1, -1}};
    AUTO_FREE char *path = program_find(program);
    if (!path)
        return error_set(err, ERR_FATAL, "there is no executable file '%s' %s%s; correct `command`, or chmod +x it",
                         name, strchr(name, '/') ? "as seen from " : "on PATH",
                         strchr(name, '/') ? program->folder : "");
    AUTO_CLOSE int its_input = -1, its_output = -1, its_errors = -1;
    bool piped =
        pipe2(child->tether, O_CLOEXEC) == 0 && open_pipe(0, &child->errors, &its_errors) &&
        (input_fd >= 0 || (open_pipe(1, &child->input, &its_input) && open_pipe(0, &child->output, &its_output)));
    const int standard[] = {input_fd < 0 ? its_input : input_fd, input_fd < 0 ? its_output : STDOUT_FILENO, its_errors};
    int failure = piped ? spawn(&child->pid, path, program, standard) : errno;
    if (!failure) {
        failure = tie(child);
        if (failure) child_stop(child, 0);
    }
    if (!failure) return true;
    close_pipes(child);
    child->pid = 0;
    if (failure == ENOEXEC || failure == ENOENT)
        return error_set(err, ERR_FATAL,
                         "cannot start %s; a script needs a first line that names its interpreter, "
                         "such as #!/bin/sh, without a carriage return",
                         path);
    return error_system(err, failure, "cannot start %s", path);
}

void child_read_errors(struct child *child) {
    char bytes[4096];
    for (int reads = 0; child->errors >= 0 && reads < MOST_READS; reads++) {
        ssize_t got = read(child->errors, bytes, sizeof bytes);
        if (got == 0) fd_close(&child->errors);
        if (got <= 0) return;
        size_t added = MIN((size_t)got, sizeof child->tail), kept = MIN(child->tail_length, sizeof child->tail - added);
        child->tail_cut |= kept + added < child->tail_length + (size_t)got;
        memmove(child->tail, child->tail + child->tail_length - kept, kept);
        memcpy(child->tail + kept, bytes + got - added, added);
        child->tail_length = kept + added;
    }
}

/* It is not reaped here, so that its group's id stays its own until child_stop has signalled the group. */
static bool has_ended(struct child *child) {
    siginfo_t info = {0};
    if (child->ended) return true;
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid) return false;
    child->ended = true;
    child->status = info.si_code == CLD_EXITED ? info.si_status : -1;
    child->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
    return true;
}

bool child_wait(struct child *child, const struct cancel *cancel, int64_t timeout_us) {
    int64_t until_us = saturating_add(clock_steady_us(), timeout_us);
    for (struct backoff pause = {US_PER_MS, CANCEL_CHECK_MS * US_PER_MS}; !has_ended(child); child_read_errors(child)) {
        if (clock_steady_us() >= until_us || cancel_is_set(cancel)) return false;
        /* When standard error closes the process is nearly always exiting, so the pauses start short again. */
        if (wait_poll(NULL, &(struct pollfd){child->errors, POLLIN}, 1, backoff_next_us(&pause))) pause.delay_us = 0;
    }
    child_read_errors(child);
    return true;
}

void child_stop(struct child *child, int64_t patience_us) {
    if (!child->pid) return;
    fd_close(&child->input);
    if (!child_wait(child, NULL, patience_us) && kill(-child->pid, SIGTERM) == 0)
        child_wait(child, NULL, TERMINATION_US);
    (void)kill(-child->pid, SIGKILL);
    while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR) continue;
    close_pipes(child);
    child->pid = 0;
}

void child_append_ending(const struct child *child, struct buffer *out) {
    if (child->signal)
        buffer_printf(out, "was killed by signal %d (%s)", child->signal, sigdescr_np(child->signal) ?: "unknown");
    else
        buffer_printf(out, "exited with status %d", child->status);
}

void child_append_tail(struct child *child, struct buffer *out) {
    child_read_errors(child);
    const char *start = child->tail, *end = start + child->tail_length;
    while (end > start && isspace((unsigned char)end[-1])) end--;
    /* Half a word could be half a secret, which the log would not recognise. */
    const char *word = start;
    while (child->tail_cut && word < end && !isspace((unsigned char)*word)) word++;
    if (word < end) start = word;
    buffer_append_text(out, start < end ? "; the end of its standard error: " : "; its standard error is empty");
    if (child->tail_cut && start < end) buffer_append_text(out, "...");
    for (const char *at = start; at < end; at++) buffer_append_char(out, *at ? *at : ' ');
}
