/* Has each rank's CSD make one sample. It uses a pack of one image, to avoid packing the
 * dataset. */
#include "src/cli/doctor/doctor.h"

#include "mpi/shared_dataset.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/text.h"
#include "src/cli/doctor/scratch.h"
#include "src/csd/host/link.h"

#include <png.h>
#include <string.h>

struct probe {
    struct placeholders values;
    /* Paths in the partition, as the host and the drive see it. Placeholders such as {rank} stay in
     * them, and are expanded later. */
    char scratch[PATH_MAX], partition[PATH_MAX], partition_on_drive[PATH_MAX], images[PATH_MAX];
    double free_bytes;
    int64_t threads;
};

static int write_image(const char *images, struct prong_error *err)
{
    enum { SIDE = 8 };
    static const uint8_t black[SIDE * SIDE * 3];
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = SIDE, .height = SIDE, .format = PNG_FORMAT_RGB};
    char path[PATH_MAX];
    if (path_format(path, err, "%s/class", images) < 0 || folder_make(path, err) < 0 ||
        path_format(path, err, "%s/class/image.png", images) < 0)
        return -1;
    if (!png_image_write_to_file(&image, path, 0, black, 0, NULL))
        return fail_with(err, "cannot write %s: %s", path, image.message);
    return 0;
}

static int prepare(struct probe *probe, const struct csd_settings *csd, struct prong_error *err)
{
    char folder[PATH_MAX], nearest[PATH_MAX];
    if (csd_expand(csd->partition, probe->values, folder, err) < 0 ||
        scratch_nearest_folder(nearest, folder, err) < 0)
        return -1;
    bool exists = strcmp(nearest, folder) == 0;
    if (csd->launch && !exists)
        return fail_with(err, "there is no %s; mount the drive there, or set csd.per_node", folder);
    probe->free_bytes = scratch_free_bytes(nearest);
    char scratch[PATH_MAX];
    if (scratch_make(scratch, nearest, err) < 0)
        return -1;
    memcpy(probe->scratch, scratch, sizeof scratch);
    const char *name = strrchr(scratch, '/'), *on_host = exists ? csd->partition : nearest;
    const char *on_drive = exists && csd->partition_on_drive ? csd->partition_on_drive : on_host;
    if (path_format(probe->partition, err, "%s%s", on_host, name) < 0 ||
        path_format(probe->partition_on_drive, err, "%s%s", on_drive, name) < 0 ||
        path_format(probe->images, err, "%s/images", scratch) < 0)
        return -1;
    return write_image(probe->images, err);
}

static int fetch_sample(struct link *link, const struct spool *spool, const struct rank *rank,
                        struct prong_error *err)
{
    const double sleep_seconds = 0.001, deadline = clock_now() + link->timeout;
    struct shard_order order = {.count = 1};
    struct message report;
    const char *text;
    int got = link_send(link, MESSAGE_ORDER, order, NULL, err);
    while (got == 0 && (got = link_poll(link, &report, &text, err)) == 0) {
        if (clock_now() > deadline)
            return fail_with(err, "the agent made no sample within csd.timeout; restart the drive");
        clock_sleep(sleep_seconds);
    }
    struct buffer piece = {0};
    int result = got < 0 ? -1 : piece_memory_reserve(&piece, spool, err);
    struct piece_memory memory = {.piece = (struct piece *)piece.data};
    if (result == 0)
        result =
            spool_read(spool, &rank->job->pipeline.store, &order, 0, &rank->kernels, &memory, err);
    buffer_free(&memory.objects);
    buffer_free(&piece);
    return result < 0 ? -1 : 0;
}

static int probe_agent(struct probe *probe, const struct rank *rank, struct prong_error *err)
{
    const struct job *job = rank->job;
    struct pack_name pack;
    if (cache_name_pack(rank, &pack, err) < 0)
        return -1;
    struct partition partition;
    struct link link = {0};
    struct spool spool = spool_layout((int64_t)job->pipeline.store.sample_bytes, job->batch_size);
    int result = partition_open(&partition, rank, &pack, probe->values, err);
    if (result == 0) {
        memcpy(spool.folder, partition.spool, sizeof spool.folder);
        result = link_open(&link, job, &partition, &spool, "", probe->values, err);
        if (result < 0 && job->csd.launch && !strstr(err->text, "csd."))
            text_append(err->text, sizeof err->text, "; try csd.launch by hand");
        if (result == 0)
            result = fetch_sample(&link, &spool, rank, err);
        probe->threads = link.threads;
        link_close(&link);
    }
    partition_close(&partition);
    return result;
}

static int probe_drive(struct probe *probe, const struct rank *real_rank, struct prong_error *err)
{
    if (prepare(probe, &real_rank->job->csd, err) < 0)
        return fail_in(err, "csd.partition");
    struct job *job = doctor_probe_job(err);
    if (!job)
        return -1;
    job->csd = real_rank->job->csd;
    job->csd.partition = probe->partition;
    job->csd.partition_on_drive = probe->partition_on_drive;
    job->pipeline.dataset.path = probe->images;
    struct rank rank = {.log = real_rank->log,
                        .kernels = real_rank->kernels,
                        .placement = real_rank->placement,
                        .job = job};
    MPI_Comm_dup(MPI_COMM_SELF, &rank.comm);
    int result =
        shared_dataset_open(&rank.dataset, rank.comm, &job->pipeline.dataset, rank.log, err);
    if (result == 0)
        result = probe_agent(probe, &rank, err);
    dataset_close(&rank.dataset);
    MPI_Comm_free(&rank.comm);
    job_free(job);
    return result;
}

void doctor_check_csd(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    const struct rank *rank = &doctor->rank;
    const struct csd_settings *csd = &rank->job->csd;
    struct probe probe = {
        .values = {.rank = rank->number, .local_rank = placement_local_rank(rank->placement)}};
    struct prong_error err;
    findings_begin_topic(findings, "csd", doctor->timeout + 2 * csd->timeout);
    if (!csd->partition)
        findings_add(findings, SEVERITY_OK, "none, as %s",
                     doctor->phases ? "the job has no csd.partition" : "no job was given");
    else if (csd->per_node && probe.values.local_rank >= csd->per_node)
        findings_add(findings, SEVERITY_OK, "none, as csd.per_node says");
    else if (probe_drive(&probe, rank, &err) < 0)
        findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
    else if (probe.free_bytes < (double)(csd->spool_mib << 20))
        findings_add(findings, SEVERITY_WARNING,
                     "the agent works, but the spool may take %lld MiB beside the pack, and only "
                     "%.0f are free. Lower csd.spool_mib, or make room",
                     (long long)csd->spool_mib, probe.free_bytes / (1 << 20));
    else
        findings_add(findings, SEVERITY_OK,
                     "the %sagent made a sample, and it came through the partition; threads: %lld",
                     csd->launch ? "" : "emulated ", (long long)probe.threads);
    if (*probe.scratch)
        scratch_remove(probe.scratch);
}
