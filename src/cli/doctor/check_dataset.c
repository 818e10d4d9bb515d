/* Every rank makes a sample of the job, since a path may be mounted on some nodes only. */
#include "src/cli/doctor/doctor.h"

#include "mpi/agree.h"
#include "mpi/shared_bind.h"
#include "mpi/shared_dataset.h"
#include "src/engine/order.h"
#include "src/engine/sampler.h"

static int make_sample(const struct rank *rank, struct prong_error *err)
{
    struct sampler *sampler = sampler_create(&rank->job->pipeline, &rank->dataset, &rank->kernels);
    struct buffer sample = {0};
    int result = sampler ? buffer_reserve(&sample, rank->job->pipeline.store.sample_bytes, err)
                         : fail_memory(err);
    if (result == 0)
        result = sampler_choose(sampler, 0, 0, err);
    if (result == 0)
        result = sampler_render(sampler, sample.data, err);
    buffer_free(&sample);
    sampler_destroy(sampler);
    return result;
}

void doctor_check_dataset(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    struct rank *rank = &doctor->rank;
    struct prong_error err;
    /* No timeout, because the first scan of millions of files can take very long. */
    findings_begin_topic(findings, "dataset", 0);
    if (shared_dataset_open(&rank->dataset, rank->comm, &rank->job->pipeline.dataset, rank->log,
                            &err) < 0) {
        (void)fail_in_dataset(&err);
        findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
        return;
    }
    if (shared_phases_bind(doctor->phases, &rank->dataset, rank->comm, rank->log, &err) < 0) {
        findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
        return;
    }
    const struct catalog *catalog = &rank->dataset.catalog;
    doctor->output_bytes = phases_disk_bytes(
        doctor->phases, order_samples(&rank->job->pipeline, &rank->dataset), comm_size(rank->comm));
    findings_begin_topic(findings, "dataset", doctor->timeout);
    if (make_sample(rank, &err) < 0)
        findings_add(findings, SEVERITY_PROBLEM, "%s", err.text);
    else
        findings_add(findings, SEVERITY_OK, "samples: %lld, classes: %lld; the first can be made",
                     (long long)catalog->count, (long long)catalog->class_count);
}
