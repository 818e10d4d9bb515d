#include "src/csd/host/partition.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/csd/spool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPOOL_PREFIX "spool-"
#define SPOOL_TEMPLATE SPOOL_PREFIX "XXXXXX"
#define SPOOL_LOCK PRIVATE_PREFIX "lock"

static const double lock_sleep_seconds = 0.01;

/* A rank holds the lock in its spool for as long as it lives. */
static int remove_if_orphaned(void *folder, const char *name, unsigned char type,
                              struct prong_error *err)
{
    (void)type;
    char path[PATH_MAX];
    int lock_fd;
    if (strlen(name) != strlen(SPOOL_TEMPLATE) ||
        strncmp(name, SPOOL_PREFIX, strlen(SPOOL_PREFIX)) != 0 ||
        path_format(path, err, "%s/%s", (const char *)folder, name) < 0 ||
        !folder_contains(path, SPOOL_LOCK) || folder_try_lock(path, &lock_fd, err) != LOCK_TAKEN)
        return 0;
    close(lock_fd);
    spool_remove_folder(path);
    return 0;
}

static int make_spool(struct partition *partition, const char *folder, struct prong_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    if (folder_visit(folder, remove_if_orphaned, (void *)folder, err) < 0 ||
        path_format(path, err, "%s/" SPOOL_TEMPLATE, folder) < 0)
        return -1;
    if (stat(folder, &status) < 0 || !mkdtemp(path))
        return fail_errno(err, "write in", folder);
    /* The agent may run as another user, so the spool gets the partition's permissions. */
    chmod(path, status.st_mode & 07777);
    memcpy(partition->spool, path, sizeof path);
    return MIN(folder_try_lock(path, &partition->spool_lock_fd, err), 0);
}

/* Ranks take turns, or one could see another's spool before its lock is held. */
static int make_spool_under_lock(struct partition *partition, const char *folder, double timeout,
                                 struct prong_error *err)
{
    int lock_fd, locked;
    double deadline = clock_now() + timeout;
    while ((locked = folder_try_lock(folder, &lock_fd, err)) == 0 && clock_now() < deadline)
        clock_sleep(lock_sleep_seconds);
    if (locked <= 0)
        return locked < 0 ? -1 : fail_with(err, "another process keeps %s locked; end it", folder);
    int result = make_spool(partition, folder, err);
    close(lock_fd);
    return result;
}

int partition_open(struct partition *partition, const struct rank *rank,
                   const struct pack_name *pack, struct placeholders values,
                   struct prong_error *err)
{
    const struct csd_settings *csd = &rank->job->csd;
    char folder[PATH_MAX], on_drive[PATH_MAX];
    *partition = (struct partition){.stamp = pack->stamp, .pack_lock_fd = -1, .spool_lock_fd = -1};
    if (csd_expand(csd->partition, values, folder, err) < 0 ||
        csd_expand(csd->partition_on_drive ? csd->partition_on_drive : csd->partition, values,
                   on_drive, err) < 0)
        return -1;
    /* Making the folder of a real drive would put the pack on the host's own disk. */
    if (csd->launch && !path_exists(folder))
        return fail_with(err, "there is no %s; mount the drive there, or set csd.per_node", folder);
    if (make_spool_under_lock(partition, folder, csd->timeout, err) < 0 ||
        spool_write_attachments(partition->spool, &rank->job->attachments, err) < 0 ||
        path_format(partition->pack_on_drive, err, "%s/%s", on_drive, pack->text) < 0 ||
        path_format(partition->spool_on_drive, err, "%s%s", on_drive,
                    partition->spool + strlen(folder)) < 0)
        return -1;
    MPI_Comm self;
    MPI_Comm_dup(MPI_COMM_SELF, &self);
    int result = cache_fill(rank, self, folder, pack, &partition->pack_lock_fd, err);
    MPI_Comm_free(&self);
    return result;
}

void partition_close(struct partition *partition)
{
    if (partition->pack_lock_fd >= 0)
        close(partition->pack_lock_fd);
    if (partition->spool_lock_fd >= 0)
        close(partition->spool_lock_fd);
    if (*partition->spool)
        spool_remove_folder(partition->spool);
}
