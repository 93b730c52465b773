#include "daemon/cli/control_client.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define STATUS_TIMEOUT_SECONDS 20
/* Two reloads in a row fit into it, and it ends before systemd's 90 seconds for ExecReload=. */
#define ACTION_TIMEOUT_SECONDS 80
#define READ_BYTES 65536

const char *json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

bool daemons_find(const struct arguments *arguments, size_t operand, struct arena *arena, struct daemons *daemons,
                  struct error *err) {
    char *path = operand < arguments->operand_count ? arguments->operands[operand] : NULL;
    const char *state_dir =
        state_dir_of((struct pipeline_paths){(char *[]){path ? path : "."}, 1, arguments->state_dir}, 0, arena);
    if (!control_sockets(state_dir, false, arena, &daemons->sockets, &daemons->count, err)) return false;
    if (!daemons->count && !path) {
        state_dir = state_dir_of((struct pipeline_paths){.state_dir = arguments->state_dir}, 0, arena);
        if (!control_sockets(state_dir, false, arena, &daemons->sockets, &daemons->count, err)) return false;
    }
    return daemons->count ||
           error_set(err, ERR_FATAL,
                     "no daemon is running on the state folder %s; start one, or give this command the PATH or the "
                     "--state-dir that `weir run` has",
                     state_dir);
}

static json_t *ask(const struct control_socket *daemon, const char *request, int timeout_seconds, struct error *err) {
    AUTO_CLOSE int fd = control_socket_connect(daemon->path, timeout_seconds);
    AUTO_FREE char *line = mem_printf("%s\n", request);
    if (fd < 0 || send(fd, line, strlen(line), MSG_NOSIGNAL) < 0) {
        if (errno == EACCES)
            error_set(err, ERR_FATAL, "only the daemon's user and root may use %s; try again with sudo", daemon->path);
        else
            error_system(err, errno, "cannot reach the daemon at %s", daemon->path);
        return NULL;
    }
    AUTO_BUFFER struct buffer text = {0};
    ssize_t got;
    while ((got = recv(fd, buffer_reserve(&text, READ_BYTES), READ_BYTES, 0)) > 0 || (got < 0 && errno == EINTR))
        text.length += (size_t)MAX(got, 0);
    bool timed_out = got < 0 && errno == EAGAIN;
    json_t *answer = json_loadb(text.data, text.length, 0, NULL);
    if (!answer && timed_out)
        error_set(err, ERR_FATAL, "the daemon (process %d) has not answered in %d seconds; its log may say why",
                  (int)daemon->pid, timeout_seconds);
    else if (!answer)
        error_set(err, ERR_FATAL, "the daemon (process %d) ended before it answered; its log may say why",
                  (int)daemon->pid);
    return answer;
}

json_t *daemon_pipelines(const struct control_socket *daemon, struct error *err) {
    json_auto_t *answer = ask(daemon, "status", STATUS_TIMEOUT_SECONDS, err);
    if (!answer) return NULL;
    json_t *pipelines = json_loads(json_text(answer, "output"), 0, NULL);
    const char *refusal = json_text(answer, "errors");
    if (!pipelines) error_set(err, ERR_FATAL, "%.*s", (int)strcspn(refusal, "\n"), refusal);
    return pipelines;
}

enum exit_status daemon_do(const struct control_socket *daemon, const char *request) {
    struct error err;
    json_auto_t *answer = ask(daemon, request, ACTION_TIMEOUT_SECONDS, &err);
    if (!answer) return print_failure(err.message);
    (void)fputs(json_text(answer, "errors"), stderr);
    (void)fputs(json_text(answer, "output"), stdout);
    return (enum exit_status)json_count(answer, "status");
}
