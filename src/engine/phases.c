#include "src/engine/phases.h"

#include "src/engine/array_job.h"

#include <stdlib.h>
#include <string.h>

/* The last op that sets the size, or -1. */
static int find_sizing_op(const struct op_list *ops)
{
    for (int i = ops->count - 1; i >= 0; i--)
        for (const struct field *field = ops->op[i].type->fields; field->name; field++)
            if (ops->op[i].type->classes == CLASS_GEOMETRY && strcmp(field->name, "size") == 0)
                return i;
    return -1;
}

/* An op's place in the job file, where conversions such as ToImage count too. */
static int item_number(const struct node *list, const struct op *op)
{
    int number = 0;
    for (const struct node *item = list->first; item != op->node->parent; item = item->next)
        number++;
    return number;
}

static int read_entry(struct phase *phase, const struct job *job, const struct node *entry,
                      struct prong_error *err)
{
    char *end;
    phase->first_epoch = strtoll(entry->key, &end, 10);
    if (end == entry->key || *end || phase->first_epoch < 0 || phase->first_epoch >= MAX_EPOCHS)
        return fail_at(entry, err, "'%s' is not an epoch; write it as {0: 128, 30: 176}",
                       entry->key);
    struct entry {
        struct numbers size;
    } parsed;
    const struct field field = SIZE_FIELD(struct entry, true);
    if (field_read(&field, entry, &parsed, err) < 0)
        return -1;
    const struct op_list *ops = &job->pipeline.recipe.view[0]->ops;
    int op = find_sizing_op(ops);
    if (op < 0 || job->pipeline.recipe.has_views || job->pipeline.recipe.view_count > 1)
        return fail_at(entry->parent, err,
                       "needs a recipe of one view, whose crop or resize stands directly in it; "
                       "remove the schedule");
    struct extent size = size_argument(&parsed.size);
    /* Where sizes vary, one number must stay one: to resize, it is the short side. */
    bool is_one = parsed.size.count == 1 && recipe_size_varies(&job->pipeline.recipe);
    snprintf(phase->size_assignment, sizeof phase->size_assignment,
             is_one ? "recipe.%d.%.64s.size=%d" : "recipe.%d.%.64s.size=[%d, %d]",
             item_number(job->recipe_node, &ops->op[op]), ops->op[op].node->key, size.height,
             size.width);
    return 0;
}

static int make_job(struct phase *phase, const struct job *job, struct prong_error *err)
{
    int count = job->assignment_count;
    phase->assignments = calloc((size_t)count + 1, sizeof *phase->assignments);
    if (!phase->assignments)
        return fail_memory(err);
    for (int i = 0; i < count; i++)
        phase->assignments[i] = job->assignments[i];
    phase->assignments[count] = phase->size_assignment;
    phase->job =
        job_parse(job->name, job->text, strlen(job->text), phase->assignments, count + 1, err);
    return phase->job && job_check_image_recipe(phase->job, err) == 0
               ? 0
               : fail_in(err, "size_schedule, at epoch %lld", (long long)phase->first_epoch);
}

static int compare_epochs(const void *a, const void *b)
{
    return (int)(((const struct phase *)a)->first_epoch - ((const struct phase *)b)->first_epoch);
}

int phases_make(struct phases *phases, struct job *job, struct prong_error *err)
{
    const struct node *schedule = job->size_schedule;
    *phases = (struct phases){.base = job, .count = 1, .phase = {{.job = job}}};
    if (!schedule || !job->suits_images) /* binding it says what is wrong */
        return 0;
    if (schedule->kind != NODE_MAP || node_count(schedule) >= MAX_PHASES)
        return fail_at(schedule, err,
                       "must be up to %d epochs with their sizes, such as {0: 128, 30: 176}",
                       MAX_PHASES - 1);
    for (const struct node *entry = schedule->first; entry; entry = entry->next) {
        struct phase phase = {0};
        if (read_entry(&phase, job, entry, err) < 0)
            return -1;
        for (int i = 0; i < phases->count; i++)
            if (phases->phase[i].first_epoch == phase.first_epoch && !phases->phase[i].job)
                return fail_at(entry, err, "this epoch is given twice; remove one");
        phases->phase[phase.first_epoch ? phases->count++ : 0] = phase;
    }
    qsort(phases->phase, (size_t)phases->count, sizeof *phases->phase, compare_epochs);
    for (int i = 0; i < phases->count; i++)
        if (!phases->phase[i].job && make_job(&phases->phase[i], job, err) < 0)
            return -1;
    return 0;
}

void phases_free(struct phases *phases)
{
    for (struct phase *phase = phases->phase; phase < phases->phase + phases->count; phase++)
        if (phase->assignments) {
            job_free(phase->job);
            free((void *)phase->assignments);
        }
    phases->count = 0;
}

const struct phase *phases_at(const struct phases *phases, int64_t epoch)
{
    const struct phase *phase = &phases->phase[phases->count - 1];
    while (phase->first_epoch > epoch)
        phase--;
    return phase;
}

int64_t phases_end(const struct phases *phases, const struct phase *phase)
{
    return phase + 1 < phases->phase + phases->count ? phase[1].first_epoch : MAX_EPOCHS;
}

int64_t phases_largest_sample_bytes(const struct phases *phases)
{
    size_t bytes = 1;
    for (int i = 0; i < phases->count; i++)
        bytes = MAX(bytes, phases->phase[i].job->pipeline.store.sample_bytes);
    return (int64_t)bytes;
}

/* Where sizes vary, a sample uses only a part of its slot. */
static int64_t largest_typical_bytes(const struct phases *phases)
{
    size_t bytes = 1;
    for (int i = 0; i < phases->count; i++)
        bytes = MAX(bytes, phases->phase[i].job->pipeline.store.typical_bytes);
    return (int64_t)bytes;
}

/* All ranks open and close a segment together, so each should have much to write in between. */
enum {
    MIN_SEGMENT_BYTES = 1 << 30,
    MIN_BYTES_FOR_A_RANK = 256 << 20,
    MIN_SHARDS_FOR_A_RANK = 4,
    MIN_SEGMENTS_IN_A_WINDOW = 4,
};

int64_t phases_segment_samples(const struct phases *phases, int ranks)
{
    const struct job *job = phases->base;
    int64_t shard_bytes = job->batch_size * phases_largest_sample_bytes(phases);
    int64_t bytes = MAX(MIN_SEGMENT_BYTES, (int64_t)MIN_BYTES_FOR_A_RANK * ranks);
    int64_t shards = MAX(bytes / (job->batch_size * largest_typical_bytes(phases)),
                         (int64_t)MIN_SHARDS_FOR_A_RANK * ranks);
    if (job->window.bytes)
        shards = CLAMP(job->window.bytes / MIN_SEGMENTS_IN_A_WINDOW / shard_bytes, 1, shards);
    if (job->segment_samples)
        shards = DIVIDE_UP(job->segment_samples, job->batch_size);
    return shards * job->batch_size;
}

double phases_disk_bytes(const struct phases *phases, int64_t samples, int ranks)
{
    const struct job *job = phases->base;
    double total = 0;
    for (const struct phase *phase = phases->phase; phase < phases->phase + phases->count;
         phase++) {
        int64_t epochs = MIN(phases_end(phases, phase), job->epochs) - phase->first_epoch;
        total += (double)MAX(epochs, 0) * (double)samples *
                 (double)phase->job->pipeline.store.typical_bytes;
    }
    double segment = (double)MIN(phases_segment_samples(phases, ranks), samples) *
                     (double)phases_largest_sample_bytes(phases);
    double window = (double)job->window.bytes + (double)job->window.segments * segment;
    return window > 0 ? MIN(total, window) : total;
}
