#include "src/engine/order.h"

#include "src/base/hash.h"
#include "src/engine/bucket_recipe.h"
#include "src/engine/weights.h"

#include <math.h>
#include <stdlib.h>

/* Below the shuffle's stream, and above those of the ops. Each bucket has one for its shuffle. */
enum { STREAM_IMAGE = 0xFFFE, STREAM_RUN = 0xFFFD, STREAM_FIRST_BUCKET = 0xF000 };

/* A rank is an image's place among all, when they are sorted by bucket and then by id. Without
 * buckets, all are in one. */
struct order {
    int references;
    int64_t count;
    int64_t run; /* in indices */
    int bucket_count;
    int64_t *ids;   /* by rank; NULL without buckets */
    uint64_t *sums; /* of the weights before each rank, and of all; NULL without a sampler */
    /* For each bucket and one more: the images before it, and the whole runs that those fill. */
    int64_t first[MAX_BUCKETS + 1], runs_before[MAX_BUCKETS + 1];
    /* The images that whole runs leave over are strung together, bucket after bucket. */
    int64_t leftovers_before[MAX_BUCKETS + 1];
    struct order_identity identity;
};

/* How many times wider or taller one shape is than the other. */
static double shape_distance(struct extent a, struct extent b)
{
    double first = (double)a.width * b.height, second = (double)b.width * a.height;
    return MAX(first, second) / MIN(first, second);
}

static double area_distance(struct extent a, struct extent b)
{
    return fabs((double)a.width * a.height - (double)b.width * b.height);
}

static int nearest_bucket(const struct buckets *buckets, struct extent image)
{
    if (!image.width) /* a bad image, whose replacement is likely to be from the same bucket */
        image = (struct extent){1, 1};
    int best = 0;
    double best_distance = shape_distance(image, buckets->bucket[0].size);
    for (int b = 1; b < buckets->count; b++) {
        struct extent size = buckets->bucket[b].size;
        double distance = shape_distance(image, size);
        if (distance < best_distance ||
            (distance == best_distance &&
             area_distance(image, size) < area_distance(image, buckets->bucket[best].size))) {
            best = b;
            best_distance = distance;
        }
    }
    return best;
}

static int sort_into_buckets(struct order *order, const struct buckets *buckets,
                             const struct extent *sizes, struct prong_error *err)
{
    size_t count = (size_t)order->count;
    uint8_t *chosen = calloc(count, 1);
    order->ids = calloc(count, sizeof *order->ids);
    if (!chosen || !order->ids) {
        free(chosen);
        return fail_memory(err);
    }
    int64_t members[MAX_BUCKETS] = {0}, next[MAX_BUCKETS] = {0};
    for (size_t id = 0; id < count; id++)
        members[chosen[id] = (uint8_t)nearest_bucket(buckets, sizes[id])]++;
    uint64_t hash = hash_extend((uint64_t)buckets->run, chosen, count);
    for (int b = 0; b < buckets->count; b++) {
        next[b] = order->first[b];
        order->first[b + 1] = order->first[b] + members[b];
        order->runs_before[b + 1] = order->runs_before[b] + members[b] / order->run;
        order->leftovers_before[b + 1] = order->leftovers_before[b] + members[b] % order->run;
        hash = hash_extend(hash, &buckets->bucket[b].size, sizeof(struct extent));
    }
    for (size_t id = 0; id < count; id++)
        order->ids[next[chosen[id]]++] = (int64_t)id;
    free(chosen);
    order->bucket_count = buckets->count;
    order->identity.buckets = hash | 1;
    return 0;
}

static int sum_weights(struct order *order, const struct pipeline *pipeline,
                       const struct dataset *dataset, struct attachments *files,
                       struct prong_error *err)
{
    size_t count = (size_t)order->count;
    uint64_t *weights = calloc(count, sizeof *weights);
    order->sums = calloc(count + 1, sizeof *order->sums);
    int result = weights && order->sums
                     ? weights_read(&pipeline->sampling, &dataset->catalog, files, weights, err)
                     : fail_memory(err);
    for (size_t rank = 0; result == 0 && rank < count; rank++)
        order->sums[rank + 1] =
            order->sums[rank] + weights[order->ids ? (size_t)order->ids[rank] : rank];
    if (result == 0)
        order->identity.sampler = 1 | hash_extend((uint64_t)order_samples(pipeline, dataset),
                                                  weights, count * sizeof *weights);
    free(weights);
    return result;
}

int order_bind(struct pipeline *pipeline, const struct dataset *dataset, const struct extent *sizes,
               struct attachments *files, struct prong_error *err)
{
    order_release(pipeline->order);
    pipeline->order = NULL;
    const struct buckets *buckets = &pipeline->buckets;
    if (!pipeline->sampling.node && !buckets->node)
        return 0;
    struct order *order = calloc(1, sizeof *order);
    if (!order)
        return fail_memory(err);
    *order = (struct order){.references = 1,
                            .count = dataset->catalog.count,
                            .run = buckets->node ? buckets->run / pipeline->repeats : 1,
                            .bucket_count = 1,
                            .first = {0, dataset->catalog.count}};
    if ((buckets->node && sort_into_buckets(order, buckets, sizes, err) < 0) ||
        (pipeline->sampling.node && sum_weights(order, pipeline, dataset, files, err) < 0)) {
        order_release(order);
        return -1;
    }
    pipeline->order = order;
    return 0;
}

void order_share(struct pipeline *pipeline, const struct pipeline *bound)
{
    if (bound->order)
        bound->order->references++;
    order_release(pipeline->order);
    pipeline->order = bound->order;
}

void order_release(struct order *order)
{
    if (!order || --order->references)
        return;
    free(order->ids);
    free(order->sums);
    free(order);
}

/* The bucket whose share of a table of running totals holds `value`. */
static int bucket_holding(const struct order *order, const int64_t *totals, int64_t value)
{
    int bucket = 0;
    while (bucket + 1 < order->bucket_count && totals[bucket + 1] <= value)
        bucket++;
    return bucket;
}

static uint64_t draw_bits(struct random random)
{
    uint64_t high = random_seed(&random);
    return high << 32 | random_seed(&random);
}

/* A shuffle that is independent of those of other streams. */
static int64_t shuffle_in(uint32_t stream, struct sample_key key, int64_t count)
{
    key.seed = (int64_t)draw_bits((struct random){.key.seed = key.seed, .stream = stream});
    return random_shuffle(key, count);
}

/* Draws one of the ranks from `first` up to `end`, by weight. */
static int64_t draw_rank(const struct order *order, struct random random, int64_t first,
                         int64_t end)
{
    const uint64_t *sums = order->sums;
    uint64_t drawn =
        sums[first] + (uint64_t)((__uint128_t)draw_bits(random) * (sums[end] - sums[first]) >> 64);
    while (end - first > 1) {
        int64_t middle = first + (end - first) / 2;
        if (sums[middle] <= drawn)
            first = middle;
        else
            end = middle;
    }
    return first;
}

/* A run's bucket is drawn by the sum of its weights, so each image keeps its own chance. */
static int draw_bucket(const struct order *order, struct sample_key key)
{
    if (order->bucket_count == 1)
        return 0;
    key.position /= order->run;
    struct random random = {.key = key, .stream = STREAM_RUN};
    return bucket_holding(order, order->first, draw_rank(order, random, 0, order->count));
}

/* Where an index lies once the runs are shuffled. A short run stays at the end. */
static int64_t unshuffled_index(const struct pipeline *pipeline, struct sample_key key)
{
    const struct order *order = pipeline->order;
    int64_t index = key.position % order->count, runs = order->count / order->run;
    key.position = index / order->run;
    if (pipeline->shuffle && key.position < runs)
        key.position = shuffle_in(STREAM_RUN, key, runs);
    return key.position * order->run + index % order->run;
}

/* The bucket with the most images in the run of leftovers that starts at `start`. */
static int bucket_of_leftovers(const struct order *order, int64_t start)
{
    int best = 0;
    int64_t best_count = 0;
    for (int b = 0; b < order->bucket_count; b++) {
        int64_t count = MIN(order->leftovers_before[b + 1], start + order->run) -
                        MAX(order->leftovers_before[b], start);
        if (count > best_count) {
            best = b;
            best_count = count;
        }
    }
    return best;
}

static int bucket_at(const struct pipeline *pipeline, struct sample_key key)
{
    const struct order *order = pipeline->order;
    if (order->sums)
        return draw_bucket(order, key);
    int64_t run = unshuffled_index(pipeline, key) / order->run;
    int64_t whole_runs = order->runs_before[order->bucket_count];
    return run < whole_runs ? bucket_holding(order, order->runs_before, run)
                            : bucket_of_leftovers(order, (run - whole_runs) * order->run);
}

static int64_t permuted_rank(const struct pipeline *pipeline, struct sample_key key)
{
    const struct order *order = pipeline->order;
    int64_t index = unshuffled_index(pipeline, key);
    int64_t leftover = index - order->runs_before[order->bucket_count] * order->run;
    int bucket = leftover < 0 ? bucket_holding(order, order->runs_before, index / order->run)
                              : bucket_holding(order, order->leftovers_before, leftover);
    int64_t members = order->first[bucket + 1] - order->first[bucket];
    key.position = leftover < 0 ? index - order->runs_before[bucket] * order->run
                                : members - (order->leftovers_before[bucket + 1] - leftover);
    if (pipeline->shuffle)
        key.position = shuffle_in(STREAM_FIRST_BUCKET + (uint32_t)bucket, key, members);
    return order->first[bucket] + key.position;
}

int64_t order_id_at(const struct pipeline *pipeline, const struct dataset *dataset, int64_t epoch,
                    int64_t index)
{
    const struct order *order = pipeline->order;
    struct sample_key key = {.seed = pipeline->seed, .epoch = epoch, .position = index};
    if (!order) {
        key.position %= dataset->catalog.count;
        return pipeline->shuffle ? random_shuffle(key, dataset->catalog.count) : key.position;
    }
    if (!order->sums)
        return order->ids[permuted_rank(pipeline, key)];
    int bucket = draw_bucket(order, key);
    int64_t rank = draw_rank(order, (struct random){.key = key, .stream = STREAM_IMAGE},
                             order->first[bucket], order->first[bucket + 1]);
    return order->ids ? order->ids[rank] : rank;
}

static const struct bucket_recipe *bucket_recipe_at(const struct pipeline *pipeline, int64_t epoch,
                                                    int64_t position)
{
    struct sample_key key = {
        .seed = pipeline->seed, .epoch = epoch, .position = position / pipeline->repeats};
    return pipeline->buckets.bucket[pipeline->order ? bucket_at(pipeline, key) : 0].recipe;
}

const struct recipe *order_recipe_at(const struct pipeline *pipeline, int64_t epoch,
                                     int64_t position)
{
    return pipeline->buckets.node ? &bucket_recipe_at(pipeline, epoch, position)->recipe
                                  : &pipeline->recipe;
}

struct extent order_shape_at(const struct pipeline *pipeline, int64_t epoch, int64_t position)
{
    return pipeline->buckets.node ? bucket_recipe_at(pipeline, epoch, position)->shape
                                  : (struct extent){0};
}

struct size_bound order_bound(const struct pipeline *pipeline)
{
    struct size_bound bound = {0};
    for (int b = 0; b < pipeline->buckets.count; b++) {
        struct extent shape = pipeline->buckets.bucket[b].recipe->shape;
        bound.sides.width = MAX(bound.sides.width, shape.width);
        bound.sides.height = MAX(bound.sides.height, shape.height);
        bound.pixels = MAX(bound.pixels, (int64_t)shape.width * shape.height);
    }
    return bound;
}

struct order_identity order_identity(const struct pipeline *pipeline)
{
    return pipeline->order ? pipeline->order->identity : (struct order_identity){0};
}
