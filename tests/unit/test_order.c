/* The order of an epoch under buckets and a sampler, on seeded random datasets. */
#include "src/engine/job.h"
#include "src/engine/order.h"
#include "tests/unit/support/harness.h"

#include <math.h>

enum { MAX_IMAGES = 300, SHAPES = 3 };

static const struct extent shapes[SHAPES] = {{16, 32}, {24, 24}, {32, 16}};
static struct prong_error err;
static struct job *job;
static struct dataset dataset;
static struct extent sizes[MAX_IMAGES];
static int64_t labels[MAX_IMAGES];

/* Each image has the shape of a bucket, whose number is its label. */
static void make_job(int64_t seed, int count, const char *keys)
{
    struct random random = {.key.seed = seed};
    for (int id = 0; id < count; id++) {
        int first = random_below(&random, SHAPES), second = random_below(&random, SHAPES);
        labels[id] = MIN(first, second);
        sizes[id] =
            (struct extent){shapes[labels[id]].width * 3 + id % 3, shapes[labels[id]].height * 3};
    }
    dataset.catalog = (struct catalog){.count = count, .labels = labels};
    char text[512];
    snprintf(text, sizeof text,
             "dataset: {path: in}\noutput: {path: out}\nrecipe: []\nseed: %lld\n%s",
             (long long)seed, keys);
    job_free(job);
    job = job_parse("job.yaml", text, strlen(text), NULL, 0, &err);
    expect(job, "%s", err.text);
    expect_success(order_bind(&job->pipeline, &dataset, sizes, &job->attachments, &err));
}

#define BUCKETS "buckets: {sizes: [[16, 32], [32, 16], [24, 24]], run: %d}\n"

static int width_at(int64_t epoch, int64_t position)
{
    return order_shape_at(&job->pipeline, epoch, position).width;
}

TEST(every_image_comes_once_and_a_run_has_one_size)
{
    for (int trial = 0; trial < 200; trial++) {
        struct random random = {.key.seed = trial, .stream = 1};
        int count = 1 + random_below(&random, MAX_IMAGES), run = 1 + random_below(&random, 20);
        char keys[128];
        snprintf(keys, sizeof keys, BUCKETS "shuffle: %s", run, trial % 4 ? "true" : "false");
        make_job(trial, count, keys);
        bool was_seen[MAX_IMAGES] = {false};
        int members[SHAPES] = {0}, misplaced = 0, leftovers = 0;
        for (int position = 0; position < count; position++) {
            int64_t id = order_id_at(&job->pipeline, &dataset, trial, position);
            expect(id >= 0 && id < count && !was_seen[id], "trial %d repeats an id", trial);
            was_seen[id] = true;
            assert_int_equal(width_at(trial, position), width_at(trial, position - position % run));
            misplaced += width_at(trial, position) != shapes[labels[id]].width;
            members[labels[id]]++;
        }
        for (int b = 0; b < SHAPES; b++)
            leftovers += members[b] % run;
        expect(misplaced * SHAPES <= leftovers * (SHAPES - 1), "trial %d misplaces too many",
               trial);
    }
}

TEST(epochs_group_the_images_differently)
{
    char keys[128];
    snprintf(keys, sizeof keys, BUCKETS, 2);
    make_job(1, MAX_IMAGES, keys);
    int64_t partner[MAX_IMAGES] = {0};
    int same_partner = 0, same_width = 0;
    for (int epoch = 0; epoch < 2; epoch++)
        for (int position = 0; position < MAX_IMAGES; position++) {
            int64_t id = order_id_at(&job->pipeline, &dataset, epoch, position);
            int64_t other = order_id_at(&job->pipeline, &dataset, epoch, position ^ 1);
            same_partner += epoch && partner[id] == other;
            same_width += epoch && width_at(0, position) == width_at(1, position);
            partner[id] = other;
        }
    expect(same_partner < MAX_IMAGES / 10 && same_width < MAX_IMAGES * 2 / 3,
           "%d and %d are the same", same_partner, same_width);
}

TEST(a_sampler_with_buckets_keeps_its_chances_and_the_nearest_size)
{
    enum { DRAWS = 60000, RUN = 4 };
    char keys[128];
    snprintf(keys, sizeof keys, BUCKETS "sampler: {weights: balanced}", RUN);
    make_job(2, MAX_IMAGES, keys);
    int drawn[SHAPES] = {0};
    for (int position = 0; position < DRAWS; position++) {
        int64_t label = labels[order_id_at(&job->pipeline, &dataset, 0, position)];
        assert_int_equal(width_at(0, position - position % RUN), shapes[label].width);
        drawn[label]++;
    }
    double deviation = sqrt((double)DRAWS * RUN * 2 / 9);
    for (int b = 0; b < SHAPES; b++)
        expect(fabs(drawn[b] - DRAWS / 3.0) < 4 * deviation, "class %d has %d draws", b, drawn[b]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_image_comes_once_and_a_run_has_one_size),
        cmocka_unit_test(epochs_group_the_images_differently),
        cmocka_unit_test(a_sampler_with_buckets_keeps_its_chances_and_the_nearest_size),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    job_free(job);
    return failed;
}
