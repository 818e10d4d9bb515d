#include "io/output/lease.h"

#include "mpi/shared_folder.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/host.h"
#include "src/base/numbers.h"
#include "src/base/periodic_file.h"
#include "src/base/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLAIM_FILE PRIVATE_PREFIX "claim"

static const double beat_seconds = 1, lease_seconds = 10, sleep_seconds = 0.1;

/* The file's contents. */
struct holder {
    uint64_t token, beats;
    uint64_t machine;      /* equal only where process ids have the same meaning */
    uint64_t pid, started; /* ids are reused, but not within one clock tick */
    char host[64];
};

struct lease {
    const char *folder;
    struct lease_owner owner;
    uint64_t token;
    struct holder self;
    int flock;
    struct periodic_file file;
};

/* When a process started, or 0 if it does not run. */
static uint64_t start_of_process(uint64_t pid)
{
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    char path[64], text[1024];
    snprintf(path, sizeof path, "/proc/%llu/stat", (unsigned long long)pid);
    file_read_text(path, text, sizeof text);
    const char *field = strrchr(text, ')');
    if (!field || !field[1] || field[2] == 'Z')
        return 0;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static struct holder describe_self(void)
{
    struct holder self = {.token = shared_folder_token(MPI_COMM_SELF), .pid = (uint64_t)getpid()};
    host_name(self.host, sizeof self.host);
    self.started = start_of_process(self.pid);
    /* /proc may hide the processes of other users. */
    struct {
        char boot[64], processes[64];
        uint64_t user;
    } pid_namespace = {.user = getuid()};
    file_read_text("/proc/sys/kernel/random/boot_id", pid_namespace.boot,
                   sizeof pid_namespace.boot);
    bool is_known =
        *pid_namespace.boot && self.started &&
        readlink("/proc/self/ns/pid", pid_namespace.processes, sizeof pid_namespace.processes) > 0;
    self.machine = is_known ? hash_extend(hash_bytes(&pid_namespace, sizeof pid_namespace),
                                          self.host, sizeof self.host)
                            : self.token;
    return self;
}

/* Returns 1, 0 if there is no claim, or -1. One that is still being written reads as zeros. */
static int read_claim(const char *path, struct holder *holder, struct prong_error *err)
{
    *holder = (struct holder){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "open", path);
    int result = read(fd, holder, sizeof *holder) < 0 ? fail_errno(err, "read", path) : 1;
    close(fd);
    holder->host[sizeof holder->host - 1] = '\0';
    return result;
}

/* Returns 1, 0 if there is a claim already, or -1. */
static int create_claim(const struct lease *lease, struct prong_error *err)
{
    int fd = open(lease->file.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno == EEXIST ? 0 : fail_errno(err, "create", lease->file.path);
    int result = file_write_at(fd, lease->file.path, &lease->self, sizeof lease->self, 0, err);
    if (close(fd) < 0 && result == 0)
        result = fail_errno(err, "write", lease->file.path);
    if (result < 0)
        unlink(lease->file.path);
    return result < 0 ? -1 : 1;
}

static int fail_busy(const struct lease *lease, struct prong_error *err)
{
    struct holder holder;
    char who[128] = "";
    if (read_claim(lease->file.path, &holder, err) > 0 && holder.token)
        snprintf(who, sizeof who, " (process %llu on %s)", (unsigned long long)holder.pid,
                 holder.host);
    return fail_with(err,
                     "another prong run is writing to %s%s; wait for it, or choose another folder",
                     lease->folder, who);
}

/* Returns 1 if the holder is alive, 0 if it is dead or gone, or -1. Time is counted in this
 * process's sleeps, since the clocks of nodes differ. */
static int holder_is_alive(const struct lease *lease, bool flock_is_busy, struct prong_error *err)
{
    struct holder first, now;
    int found = read_claim(lease->file.path, &first, err);
    if (found <= 0)
        return found;
    /* A flock ends with its process unless the node dies, so on this machine a busy one has a live
     * owner. */
    if (first.machine == lease->self.machine)
        return flock_is_busy || start_of_process(first.pid) == first.started;
    /* The flock may belong to a runtime that is waiting for this same claim. Let that one go
     * first. */
    double seconds = lease_seconds + (flock_is_busy ? 2 * beat_seconds : 0);
    for (int sleeps = 0; sleeps < (int)(seconds / sleep_seconds); sleeps++) {
        if (sleeps == (int)(2 * beat_seconds / sleep_seconds))
            log_info(lease->owner.log,
                     "%s was last claimed on %s; waiting up to %g s to see that that run is dead",
                     lease->folder, *first.host ? first.host : "another node", seconds);
        clock_sleep(sleep_seconds);
        found = stop_check(err) < 0 ? -1 : read_claim(lease->file.path, &now, err);
        if (found <= 0 || now.token != first.token || now.beats != first.beats)
            return found;
    }
    return 0;
}

/* Two runtimes may clear a dead claim at once, so that one removes the other's new claim. The loser
 * finds out in `lease_confirm`. */
static int claim(const struct lease *lease, bool flock_is_busy, struct prong_error *err)
{
    if (flock_is_busy && !path_exists(lease->file.path))
        return fail_busy(lease, err);
    int made = create_claim(lease, err);
    if (made == 0) {
        int is_alive = holder_is_alive(lease, flock_is_busy, err);
        if (is_alive < 0)
            return -1;
        if (!is_alive && unlink(lease->file.path) < 0 && errno != ENOENT)
            return fail_errno(err, "remove", lease->file.path);
        made = is_alive ? 0 : create_claim(lease, err);
    }
    return made == 0 ? fail_busy(lease, err) : MIN(made, 0);
}

/* NFS and Lustre keep a dead node's flock, which would refuse the next run once the claim is gone.
 * Whoever may get the new one first finds this run's claim alive. */
static int replace_flock(struct lease *lease, struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/" PRIVATE_PREFIX "lock", lease->folder) < 0)
        return -1;
    if (unlink(path) < 0 && errno != ENOENT)
        return fail_errno(err, "remove", path);
    return folder_try_lock(lease->folder, &lease->flock, err) < 0 ? -1 : 0;
}

/* A claim that cannot be read is not known to be lost. */
static bool is_lost(const struct lease *lease)
{
    struct holder holder;
    struct prong_error ignored;
    return read_claim(lease->file.path, &holder, &ignored) >= 0 && holder.token != lease->token;
}

void lease_confirm(const struct lease *lease)
{
    if (!lease || !is_lost(lease))
        return;
    struct prong_error why;
    error_set(&why, PRONG_ERROR_OTHER,
              "this run has lost its claim on %s: the folder was removed, or another prong run "
              "took it over while this one stood still",
              lease->folder);
    lease->owner.on_lost(lease->owner.log, why.text);
}

/* Only the count is written, so a late renewal cannot take the claim back from a new holder. */
static int renew(void *context, struct buffer *contents, struct prong_error *err)
{
    struct lease *lease = context;
    lease_confirm(lease);
    lease->self.beats++;
    return buffer_append(contents, &lease->self.beats, sizeof lease->self.beats, err);
}

struct lease *lease_take(const char *folder, struct lease_owner owner, struct prong_error *err)
{
    struct lease *lease = malloc(sizeof *lease);
    if (!lease) {
        (void)fail_memory(err);
        return NULL;
    }
    *lease = (struct lease){.folder = folder,
                            .owner = owner,
                            .self = describe_self(),
                            .flock = -1,
                            .file = {.is_in_place = true,
                                     .offset = offsetof(struct holder, beats),
                                     .fill = renew,
                                     .context = lease}};
    lease->token = lease->self.token;
    int locked = path_format(lease->file.path, err, "%s/" CLAIM_FILE, folder) < 0
                     ? -1
                     : folder_try_lock(folder, &lease->flock, err);
    if (locked >= 0 && claim(lease, locked == LOCK_BUSY, err) == 0 &&
        (locked != LOCK_BUSY || replace_flock(lease, err) == 0) &&
        periodic_file_start(&lease->file, beat_seconds, err) == 0)
        return lease;
    lease_release(lease);
    return NULL;
}

void lease_release(struct lease *lease)
{
    if (!lease)
        return;
    struct holder holder;
    struct prong_error ignored;
    periodic_file_stop(&lease->file);
    if (read_claim(lease->file.path, &holder, &ignored) > 0 && holder.token == lease->token)
        unlink(lease->file.path);
    if (lease->flock >= 0)
        close(lease->flock);
    free(lease);
}
