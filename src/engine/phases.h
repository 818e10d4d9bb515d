/* size_schedule: from each of its epochs on, the job is the same job with another size. */
#ifndef PRONG_ENGINE_PHASES_H
#define PRONG_ENGINE_PHASES_H

#include "src/engine/job.h"

enum { MAX_PHASES = 128 };

struct phases {
    const struct job *base; /* as the user gave it */
    int count;
    struct phase {
        int64_t first_epoch;
        struct job *job;
        const char **assignments; /* NULL where `job` is the one given */
        char size_assignment[128];
    } phase[MAX_PHASES]; /* by epoch, from 0 */
};

/* `job` must outlive the phases, which must not move. Free them after a failure too. */
int phases_make(struct phases *phases, struct job *job, struct prong_error *err);
void phases_free(struct phases *phases);

const struct phase *phases_at(const struct phases *phases, int64_t epoch);

/* The epoch after a phase's last. */
int64_t phases_end(const struct phases *phases, const struct phase *phase);

int64_t phases_largest_sample_bytes(const struct phases *phases);

/* The samples in a segment of an output that this many ranks begin: a multiple of batch_size. */
int64_t phases_segment_samples(const struct phases *phases, int ranks);

/* About the most that the output holds at once: all its epochs, or its window. */
double phases_disk_bytes(const struct phases *phases, int64_t samples, int ranks);

#endif
