/* Every rank makes a sample of the job, since a path may be mounted on some nodes only. */
#include "src/doctor/doctor.h"

#include "mpi/agree.h"
#include "mpi/shared_dataset.h"
#include "src/render/sampler.h"

static int make_a_sample(const struct rank *rank, struct prong_error *err)
{
    struct sampler *sampler = sampler_create(rank->job, &rank->dataset, &rank->kernels);
    struct buffer sample = {0};
    int result =
        sampler ? buffer_reserve(&sample, rank->job->store.sample_bytes, err) : fail_memory(err);
    if (result == 0)
        result = sampler_choose(sampler, 0, 0, err);
    if (result == 0)
        result = sampler_render(sampler, sample.data, err);
    buffer_free(&sample);
    sampler_destroy(sampler);
    return result;
}

static double most_bytes_on_disk(const struct phases *phases, int64_t samples)
{
    const struct job *job = phases->base;
    double total = 0, largest_sample = 0;
    for (const struct phase *phase = phases->phase; phase < phases->phase + phases->count;
         phase++) {
        int64_t epochs = MIN(phases_end(phases, phase), job->epochs) - phase->first_epoch;
        double sample_bytes = (double)phase->job->store.sample_bytes;
        total += (double)MAX(epochs, 0) * (double)samples * sample_bytes;
        largest_sample = MAX(largest_sample, sample_bytes);
    }
    /* Many ranks make automatic segments larger, so for them this errs low. */
    const double automatic_segment_bytes = 1 << 30;
    double segment = job->segment_samples ? (double)job->segment_samples * largest_sample
                                          : automatic_segment_bytes;
    double window = (double)job->window.bytes +
                    (double)job->window.segments * MIN(segment, (double)samples * largest_sample);
    return window > 0 ? MIN(total, window) : total;
}

void doctor_check_dataset(struct doctor *doctor)
{
    struct findings *findings = &doctor->findings;
    struct rank *rank = &doctor->rank;
    struct prong_error err;
    /* The first scan of millions of files takes as long as it takes. */
    findings_begin_topic(findings, "dataset", 0);
    if (shared_dataset_open(&rank->dataset, rank->comm, &rank->job->dataset, &err) < 0) {
        findings_add(findings, VERDICT_PROBLEM, "dataset.path: %s", err.text);
        return;
    }
    const struct catalog *catalog = &rank->dataset.catalog;
    doctor->output_bytes = most_bytes_on_disk(doctor->phases, catalog->count);
    findings_begin_topic(findings, "dataset", doctor->patience);
    if (make_a_sample(rank, &err) < 0)
        findings_add(findings, VERDICT_PROBLEM, "%s", err.text);
    else
        findings_add(findings, VERDICT_OK, "samples: %lld, classes: %lld; the first can be made",
                     (long long)catalog->count, (long long)catalog->class_count);
}
