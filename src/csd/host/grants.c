#include "src/csd/host/grants.h"

#include "io/output/segment.h"
#include "src/base/clock.h"
#include "src/csd/host/spool_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* An agent whose answer is late gets no new grants, as each could cost the copy of a segment. After
 * the longer time, that copy is made. */
static const double late_seconds = 0.25, max_wait_seconds = 1;

struct grant {
    int64_t order, pending_segment;
    int64_t first_row, count;
    int64_t host_samples;    /* that the host makes, at the shard's start; set when it is revoked */
    struct segment *segment; /* NULL once it has been exposed */
    double revoked_at;       /* or 0 */
    struct grant *next;
    char link[];
};

/* Without the key, an output within the partition lies where the drive has that, and any other is
 * looked for under the host's own path. */
static int find_output_on_drive(char *path, const struct job *job, struct placeholders values,
                                struct prong_error *err)
{
    const struct csd_settings *csd = &job->csd;
    char output[PATH_MAX], named[PATH_MAX], partition[PATH_MAX];
    if (csd->output_on_drive)
        return strcmp(csd->output_on_drive, "none") == 0
                   ? fail_with(err, "csd.output_on_drive is none")
                   : csd_expand(csd->output_on_drive, values, path, err);
    if (!realpath(job->output_path, output))
        return fail_errno(err, "look at", job->output_path);
    size_t length = csd->partition_on_drive &&
                            csd_expand(csd->partition, values, named, err) == 0 &&
                            realpath(named, partition)
                        ? strlen(partition)
                        : 0;
    if (!length || strncmp(output, partition, length) != 0 || output[length] != '/')
        return path_format(path, err, "%s", output);
    return csd_expand(csd->partition_on_drive, values, named, err) < 0
               ? -1
               : path_format(path, err, "%s%s", named, output + length);
}

/* For the host's path of a file in the output. */
static int path_on_drive(char *on_drive, const struct grants *grants, const char *path,
                         struct prong_error *err)
{
    return path_format(on_drive, err, "%s%s", grants->output_on_drive,
                       path + strlen(grants->output));
}

static void remove_probe(struct grants *grants)
{
    if (*grants->probe)
        unlink(grants->probe);
    *grants->probe = *grants->probe_on_drive = '\0';
}

/* The probe is named like a spare, so that the next run removes one that a killed run has left. */
int grants_begin_probe(struct grants *grants, const struct job *job, struct placeholders values,
                       struct prong_error *err)
{
    char probe[PATH_MAX];
    grants->output = job->output_path;
    if (getrandom(&grants->token, sizeof grants->token, 0) != sizeof grants->token)
        return fail_errno(err, "get", "a random name");
    if (find_output_on_drive(grants->output_on_drive, job, values, err) < 0 ||
        path_format(probe, err, "%s/" SPARE_PREFIX "probe-%016llx", grants->output,
                    (unsigned long long)grants->token) < 0)
        return -1;
    memcpy(grants->probe, probe, sizeof probe);
    if (path_on_drive(grants->probe_on_drive, grants, probe, err) == 0 &&
        output_probe_create(probe, grants->token, err) == 0)
        return 0;
    remove_probe(grants);
    return -1;
}

int grants_end_probe(struct grants *grants, struct prong_error *err)
{
    grants->access = output_probe_judge(grants->probe, grants->token, err);
    remove_probe(grants);
    return grants->access == ACCESS_NONE ? -1 : 0;
}

/* The partial name may be another run's by now, if this one was suspended and has lost the folder.
 */
static bool link_to(const struct segment_file *file, const char *name)
{
    struct stat ours, linked;
    if (link(file->path, name) < 0)
        return false;
    if (fstat(file->fd, &ours) == 0 && stat(name, &linked) == 0 && ours.st_ino == linked.st_ino)
        return true;
    unlink(name);
    return false;
}

bool grants_add(struct grants *grants, int64_t order, const struct shard *shard, int64_t first_row,
                struct target *target)
{
    struct segment_file file = segment_file(shard->segment, first_row);
    struct prong_error ignored;
    char name[PATH_MAX];
    if (path_format(name, &ignored, "%s.csd-%016llx-%lld", file.path,
                    (unsigned long long)grants->token, (long long)order) < 0 ||
        path_on_drive(target->path, grants, name, &ignored) < 0)
        return false;
    struct grant *grant = malloc(sizeof *grant + strlen(name) + 1);
    if (!grant || !link_to(&file, name)) {
        free(grant);
        return false;
    }
    *grant = (struct grant){.order = order,
                            .pending_segment = shard->pending_segment,
                            .first_row = first_row,
                            .count = shard->item.count,
                            .segment = shard->segment,
                            .next = grants->list};
    memcpy(grant->link, name, strlen(name) + 1);
    grants->list = grant;
    target->offsets = target_offsets_of(&file);
    target->syncs = grants->access == ACCESS_REMOTE;
    return true;
}

static struct grant **find_grant(struct grants *grants, int64_t order)
{
    struct grant **entry = &grants->list;
    while (*entry && (*entry)->order != order)
        entry = &(*entry)->next;
    return entry;
}

static void revoke_grant(struct grant *grant)
{
    if (grant->revoked_at > 0)
        return;
    unlink(grant->link);
    grant->revoked_at = clock_now();
}

void grants_revoke(struct grants *grants, int64_t order, int64_t host_samples)
{
    struct grant *grant = *find_grant(grants, order);
    if (!grant)
        return;
    grant->host_samples = host_samples;
    revoke_grant(grant);
}

static void remove_grant(struct grant **entry)
{
    struct grant *grant = *entry;
    *entry = grant->next;
    free(grant);
}

int grants_confirm(struct grants *grants, int64_t order, int64_t written, struct prong_error *err)
{
    struct grant **entry = find_grant(grants, order), *grant = *entry;
    if (!grant || grant->revoked_at == 0 || written < 0 || written > grant->count)
        return fail_with(err, "the agent closed a shard that it was not asked to");
    int64_t first = grant->count - written;
    if (grant->segment && segment_add_shared_rows(grant->segment, grant->first_row + first,
                                                  grant->host_samples - first, err) < 0)
        return -1;
    remove_grant(entry);
    return 0;
}

static void expose(struct grant *grant)
{
    if (grant->segment)
        segment_mark_exposed(grant->segment);
    grant->segment = NULL;
}

bool grants_poll(struct grants *grants)
{
    double now = clock_now();
    bool is_late = false;
    for (struct grant *grant = grants->list; grant; grant = grant->next) {
        double waited = grant->revoked_at > 0 ? now - grant->revoked_at : 0;
        is_late |= waited > late_seconds;
        if (waited > max_wait_seconds)
            expose(grant);
    }
    return grants->access != ACCESS_NONE && !is_late;
}

int64_t grants_first_segment(const struct grants *grants)
{
    int64_t first = INT64_MAX;
    for (const struct grant *grant = grants->list; grant; grant = grant->next)
        if (grant->segment)
            first = MIN(first, grant->pending_segment);
    return first;
}

void grants_abandon(struct grants *grants)
{
    remove_probe(grants);
    while (grants->list) {
        revoke_grant(grants->list);
        expose(grants->list);
        remove_grant(&grants->list);
    }
}
