#include "src/csd/host/process.h"

#include "src/base/clock.h"
#include "src/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const double sleep_seconds = 0.001, seconds_to_die = 0.5;

/* Not fork, which some MPI transports do not survive. Returns an errno value. */
static int spawn(pid_t *id, char **arguments, int input, int output)
{
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&streams, output, STDOUT_FILENO);
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    /* MPI leaves sockets open across exec. */
    posix_spawn_file_actions_addclosefrom_np(&streams, STDERR_FILENO + 1);
#endif
    /* Slurm sends these to every process of a step. They are for the rank, which ends its agent. */
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGUSR1);
    posix_spawnattr_t apart;
    posix_spawnattr_init(&apart);
    posix_spawnattr_setsigmask(&apart, &stopping);
    posix_spawnattr_setflags(&apart, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int status = posix_spawnp(id, arguments[0], &streams, &apart, arguments, environ);
    posix_spawnattr_destroy(&apart);
    posix_spawn_file_actions_destroy(&streams);
    return status;
}

static void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void close_streams(struct process *process)
{
    close_once(&process->input);
    close_once(&process->input_reader);
    close_once(&process->output);
}

int process_start(struct process *process, char *words, int count, struct prong_error *err)
{
    char **arguments = (char **)calloc((size_t)count + 1, sizeof *arguments);
    if (!arguments)
        return fail_memory(err);
    arguments[0] = words;
    for (int i = 1; i < count; i++)
        arguments[i] = arguments[i - 1] + strlen(arguments[i - 1]) + 1;
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    pid_t id = 0;
    int status = pipe2(input, O_CLOEXEC) < 0 || pipe2(output, O_CLOEXEC) < 0
                     ? errno
                     : spawn(&id, arguments, input[0], output[1]);
    free((void *)arguments);
    close_once(&output[1]);
    *process = (struct process){.id = status == 0 ? id : 0,
                                .input = input[1],
                                .output = output[0],
                                .input_reader = input[0]};
    if (status != 0) {
        close_streams(process);
        errno = status;
        return fail_errno(err, "start", words);
    }
    fcntl(process->input, F_SETFL, O_NONBLOCK);
    fcntl(process->output, F_SETFL, O_NONBLOCK);
    return 0;
}

/* Leaves the process uncollected, so that no other can get its id. */
static bool await_end(const struct process *process, double seconds, siginfo_t *end)
{
    for (double deadline = clock_now() + seconds;; clock_sleep(sleep_seconds)) {
        *end = (siginfo_t){0};
        if (waitid(P_PID, (id_t)process->id, end, WEXITED | WNOHANG | WNOWAIT) < 0)
            return false;
        if (end->si_pid || clock_now() >= deadline)
            return end->si_pid != 0;
    }
}

int process_fail_ended(const struct process *process, struct prong_error *err)
{
    siginfo_t end;
    if (!await_end(process, seconds_to_die, &end))
        return fail_with(err, "the agent closed its output");
    if (end.si_code == CLD_EXITED)
        return fail_with(err, "the agent ended with status %d", end.si_status);
    return fail_with(err, "the agent was killed by signal %d", end.si_status);
}

void process_stop(struct process *process, double grace)
{
    if (!process->id || process->output < 0)
        return;
    siginfo_t end;
    close_once(&process->input);
    await_end(process, grace, &end);
    kill(-process->id, SIGKILL);
    close_streams(process);
}

void process_reap(struct process *process)
{
    siginfo_t end;
    if (process->id && await_end(process, seconds_to_die, &end))
        waitpid(process->id, NULL, 0);
    process->id = 0;
}
