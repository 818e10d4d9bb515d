/* prong explain JOB --epoch E */
#include "src/cli/commands.h"

#include "src/base/files.h"
#include "src/base/text.h"
#include "src/engine/sampler.h"

static int write_sample(struct sampler *sampler, struct prong_error *err)
{
    const struct prong_sample_metadata *metadata = &sampler->metadata;
    char path[PATH_MAX];
    if (dataset_file_path(sampler->reader.dataset, metadata->id, path, err) < 0)
        return -1;
    printf("{\"position\": %lld, \"id\": %lld, \"path\": ", (long long)metadata->position,
           (long long)metadata->id);
    text_write_json(stdout, path);
    printf(", \"label\": %lld, ", (long long)metadata->label);
    if (!metadata->valid)
        printf("\"valid\": false, \"replaces\": %lld, ", (long long)sampler->bad_id);
    if (sampler->job->dataset.exif_orientation && sampler->reader.decoder.orientation > 1)
        fputs("\"exif_transpose\": true, ", stdout);
    for (int view = 0; view < sampler->job->recipe.view_count; view++) {
        if (sampler_draw(sampler, view, err) < 0)
            return -1;
        if (view == 0)
            fputs("\"steps\": ", stdout);
        else
            printf(", \"steps_%d\": ", view);
        steps_write_json(stdout, &sampler->steps);
    }
    return puts("}") < 0 ? fail_errno(err, "write to", "standard output") : 0;
}

static int explain(const struct arguments *arguments, const struct phases *phases,
                   const struct dataset *dataset, struct prong_error *err)
{
    const struct job *job = phases_at(phases, arguments->epoch)->job;
    struct kernels kernels;
    if (kernels_from_environment(&kernels, err) < 0)
        return -1;
    struct sampler *sampler = sampler_create(job, dataset, &kernels);
    int result = sampler ? 0 : fail_memory(err);
    for (int64_t position = 0; result == 0 && position < dataset->catalog.count; position++)
        result = sampler_choose(sampler, arguments->epoch, position, err) < 0
                     ? -1
                     : write_sample(sampler, err);
    sampler_destroy(sampler);
    if (result == 0 && fflush(stdout) != 0)
        return fail_errno(err, "write to", "standard output");
    return result;
}

int command_explain(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    (void)comm;
    return command_with_dataset(arguments, explain, err);
}
