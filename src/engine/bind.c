#include "src/engine/bind.h"

int job_bind(struct job *job, const struct dataset *dataset, struct prong_error *err)
{
    (void)dataset;
    (void)err;
    struct pipeline *pipeline = &job->pipeline;
    store_settle(&pipeline->store, &pipeline->recipe, (struct store_contents){0});
    return 0;
}

int phases_bind(struct phases *phases, const struct dataset *dataset, struct prong_error *err)
{
    bool has_base = false;
    for (int i = 0; i < phases->count; i++) {
        has_base |= phases->phase[i].job == phases->base;
        if (job_bind(phases->phase[i].job, dataset, err) < 0)
            return -1;
    }
    return has_base ? 0 : job_bind((struct job *)phases->base, dataset, err);
}
