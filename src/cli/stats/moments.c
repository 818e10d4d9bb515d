#include "src/cli/stats/moments.h"

#include "src/base/numbers.h"

#include <math.h>
#include <stdbool.h>

/* A run stays in cache for its second pass. Separate sums let the loops be vectorised. */
enum { RUN = 4096, LANES = 8 };

/* By the pairwise update of Chan, Golub and LeVeque. */
void moments_merge(struct moments *into, struct moments other)
{
    into->nans += other.nans;
    into->infinities += other.infinities;
    if (!other.count)
        return;
    double distance = other.mean - into->mean;
    double share = (double)other.count / (double)(into->count + other.count);
    into->squares += other.squares + distance * distance * share * (double)into->count;
    into->mean += distance * share;
    into->min = into->count ? MIN(into->min, other.min) : other.min;
    into->max = into->count ? MAX(into->max, other.max) : other.max;
    into->count += other.count;
}

/* The sum of the distances from `centre`, or of their squares. */
static inline double sum_distances(const float *values, size_t count, double centre, bool squares)
{
    double lane[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t k = 0; k < LANES; k++) {
            double distance = values[i + k] - centre;
            lane[k] += squares ? distance * distance : distance;
        }
    for (; i < count; i++)
        sum += (values[i] - centre) * (squares ? values[i] - centre : 1);
    for (size_t k = 0; k < LANES; k++)
        sum += lane[k];
    return sum;
}

static void add_finite(struct moments *moments, const float *values, size_t count, double sum)
{
    if (!count)
        return;
    struct moments run = {.count = (int64_t)count, .mean = sum / (double)count};
    run.squares = sum_distances(values, count, run.mean, true);
    run.min = moments->count ? moments->min : values[0];
    run.max = moments->count ? moments->max : values[0];
    /* Few runs widen the range, and looking for one that does is faster than measuring each. */
    float min = (float)run.min, max = (float)run.max;
    int widens = 0;
    for (size_t i = 0; i < count; i++)
        widens |= (values[i] < min) | (values[i] > max);
    for (size_t i = 0; widens && i < count; i++) {
        run.min = MIN(run.min, values[i]);
        run.max = MAX(run.max, values[i]);
    }
    moments_merge(moments, run);
}

static void add_run(struct moments *moments, const float *values, size_t count)
{
    double sum = sum_distances(values, count, 0, false);
    if (isfinite(sum)) {
        add_finite(moments, values, count, sum);
        return;
    }
    float finite[RUN];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            finite[kept++] = values[i];
        else if (isnan(values[i]))
            moments->nans++;
        else
            moments->infinities++;
    add_finite(moments, finite, kept, sum_distances(finite, kept, 0, false));
}

void moments_add_floats(struct moments *moments, const float *values, size_t count)
{
    for (size_t first = 0; first < count; first += RUN)
        add_run(moments, values + first, MIN(count - first, (size_t)RUN));
}

void moments_add_histogram(struct moments *moments, const int64_t *histogram)
{
    for (int pixel = 0; pixel <= UINT8_MAX; pixel++) {
        double value = pixel / (double)UINT8_MAX;
        moments_merge(
            moments,
            (struct moments){.count = histogram[pixel], .mean = value, .min = value, .max = value});
    }
}
