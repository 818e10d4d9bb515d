#include "src/recipe/array/foreground.h"

#include <stdlib.h>

enum { CLASSES = UINT16_MAX + 1 };

/* Consecutive elements of one class in a row. The next run may continue it. */
struct class_run {
    uint32_t start;
    uint16_t length, value;
};

/* A node of a union-find forest. A root is the first of its tree, and has the bounds of it all. */
struct connected_region {
    uint32_t parent;
    int low[ARRAY_AXES], high[ARRAY_AXES];
};

int foreground_add(struct buffer *foreground, int64_t index, const uint16_t *values, size_t count,
                   struct prong_error *err)
{
    for (size_t at = 0, end; at < count; at = end) {
        size_t limit = MIN(count, at + UINT16_MAX);
        for (end = at + 1; end < limit && values[end] == values[at];)
            end++;
        struct class_run run = {(uint32_t)((size_t)index + at), (uint16_t)(end - at), values[at]};
        if (run.value && buffer_append(foreground, &run, sizeof run, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns 0 if there is none. */
static int draw_class(const struct class_run *runs, size_t run_count, int ignore,
                      struct random *random)
{
    bool is_present[CLASSES] = {0};
    for (size_t i = 0; i < run_count; i++)
        is_present[runs[i].value] = true;
    is_present[ignore] = false;
    int count = 0;
    for (int value = 1; value < CLASSES; value++)
        count += is_present[value];
    int chosen = count ? random_below(random, count) : 0;
    for (int value = 1; value < CLASSES; value++)
        if (is_present[value] && chosen-- == 0)
            return value;
    return 0;
}

static int compare_starts(const void *a, const void *b)
{
    uint32_t first = ((const struct class_run *)a)->start;
    uint32_t second = ((const struct class_run *)b)->start;
    return (first > second) - (first < second);
}

/* Leaves the runs of one class, in the mask's order, and returns their number. */
static size_t keep_class(struct class_run *runs, size_t count, int value)
{
    size_t kept = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++)
        if (runs[i].value == value) {
            is_sorted &= kept == 0 || runs[kept - 1].start < runs[i].start;
            runs[kept++] = runs[i];
        }
    if (!is_sorted)
        qsort(runs, kept, sizeof *runs, compare_starts);
    return kept;
}

static uint32_t find_root(struct connected_region *regions, uint32_t region)
{
    while (regions[region].parent != region)
        region = regions[region].parent = regions[regions[region].parent].parent;
    return region;
}

static void extend(struct connected_region *region, const struct connected_region *by)
{
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        region->low[axis] = MIN(region->low[axis], by->low[axis]);
        region->high[axis] = MAX(region->high[axis], by->high[axis]);
    }
}

/* Joins run `own` to the earlier runs that have any of the `length` elements from `start`. `*next`
 * is where to look for them, and only moves forwards. */
static void join(struct connected_region *regions, const struct class_run *runs, uint32_t own,
                 uint32_t *next, int64_t start, int length)
{
    while ((int64_t)runs[*next].start + runs[*next].length <= start)
        ++*next;
    for (uint32_t earlier = *next; runs[earlier].start < start + length; earlier++) {
        uint32_t a = find_root(regions, earlier), b = find_root(regions, own);
        regions[MAX(a, b)].parent = MIN(a, b);
        extend(&regions[MIN(a, b)], &regions[MAX(a, b)]);
    }
}

/* Each run starts as a region of its own. */
static void label(const struct class_run *runs, size_t count, const int size[ARRAY_AXES],
                  struct connected_region *regions)
{
    int64_t width = size[AXIS_WIDTH], slice = width * size[AXIS_HEIGHT];
    uint32_t left = 0, above = 0, behind = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t start = runs[i].start;
        int x = (int)(start % width), y = (int)(start % slice / width), z = (int)(start / slice);
        int length = runs[i].length;
        uint32_t own = (uint32_t)i;
        regions[i] = (struct connected_region){own, {0, z, y, x}, {1, z + 1, y + 1, x + length}};
        if (x > 0)
            join(regions, runs, own, &left, start - 1, 1);
        if (y > 0)
            join(regions, runs, own, &above, start - width, length);
        if (z > 0)
            join(regions, runs, own, &behind, start - slice, length);
    }
}

/* Of two that are equally large, the later one counts as the larger. */
static struct array_box draw_region(const struct connected_region *regions, size_t count,
                                    struct random *random)
{
    struct array_box largest[2] = {0};
    for (size_t i = 0; i < count; i++) {
        if (regions[i].parent != i)
            continue;
        struct array_box box;
        for (int axis = 0; axis < ARRAY_AXES; axis++) {
            box.start[axis] = regions[i].low[axis];
            box.size[axis] = regions[i].high[axis] - regions[i].low[axis];
        }
        if (array_elements(box.size) >= array_elements(largest[0].size)) {
            largest[1] = largest[0];
            largest[0] = box;
        } else if (array_elements(box.size) >= array_elements(largest[1].size)) {
            largest[1] = box;
        }
    }
    return largest[random_below(random, array_elements(largest[1].size) ? 2 : 1)];
}

int foreground_draw(struct buffer *foreground, const int size[ARRAY_AXES], int ignore,
                    struct random *random, struct array_box *box, struct prong_error *err)
{
    struct class_run *runs = (struct class_run *)foreground->data;
    size_t count = foreground->size / sizeof *runs;
    int value = draw_class(runs, count, ignore, random);
    foreground->size = 0;
    if (value == 0)
        return 0;
    struct buffer memory = {0};
    count = keep_class(runs, count, value);
    if (buffer_reserve(&memory, count * sizeof(struct connected_region), err) < 0)
        return -1;
    struct connected_region *regions = (struct connected_region *)memory.data;
    label(runs, count, size, regions);
    *box = draw_region(regions, count, random);
    buffer_free(&memory);
    return 1;
}
