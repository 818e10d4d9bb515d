#include "src/recipe/array/foreground.h"

#include <stdlib.h>
#include <string.h>

enum { CLASSES = UINT16_MAX + 1, SKIPPED_AT_ONCE = 16 };

/* Consecutive elements of one class in a row. */
struct run {
    int start, end;
    uint32_t region;
};

/* A node of a union-find forest. A root is the first of its tree, and has the bounds of it all. */
struct connected_region {
    uint32_t parent;
    int low[ARRAY_AXES], high[ARRAY_AXES];
};

/* Only two slices' runs are kept: the one being scanned, and the one before. */
struct labelling {
    struct buffer runs[2], row_starts[2], regions;
};

/* Most of a mask is background, which this passes over quickly. */
static size_t skip_zeros(const uint16_t *mask, size_t at, size_t end)
{
    static const uint16_t zeros[SKIPPED_AT_ONCE];
    while (at + SKIPPED_AT_ONCE <= end && memcmp(mask + at, zeros, sizeof zeros) == 0)
        at += SKIPPED_AT_ONCE;
    while (at < end && !mask[at])
        at++;
    return at;
}

/* Returns 0 if there is none. */
static int draw_class(const uint16_t *mask, size_t elements, int ignore, struct random *random)
{
    bool is_present[CLASSES] = {0};
    for (size_t at = skip_zeros(mask, 0, elements); at < elements;
         at = skip_zeros(mask, at, elements))
        for (; at < elements && mask[at]; at++)
            is_present[mask[at]] = true;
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

/* Joins `run` to the runs from `*next` up to `end` that it touches, and moves `*next` past those
 * that no later run of its row can touch. */
static void join(struct labelling *labelling, struct run *run, int slice, size_t *next, size_t end)
{
    const struct run *runs = (const struct run *)labelling->runs[slice].data;
    struct connected_region *regions = (struct connected_region *)labelling->regions.data;
    while (*next < end && runs[*next].end <= run->start)
        ++*next;
    for (size_t i = *next; i < end && runs[i].start < run->end; i++) {
        uint32_t other = find_root(regions, runs[i].region);
        uint32_t own = run->region == UINT32_MAX ? other : run->region;
        run->region = MIN(own, other);
        regions[MAX(own, other)].parent = run->region;
        extend(&regions[run->region], &regions[MAX(own, other)]);
    }
}

static int label_row(struct labelling *labelling, const uint16_t *row, int width, int value, int z,
                     int y, struct prong_error *err)
{
    int slice = z % 2;
    size_t *starts = (size_t *)labelling->row_starts[slice].data;
    const size_t *behind = (const size_t *)labelling->row_starts[!slice].data;
    size_t next_above = starts[MAX(y - 1, 0)], next_behind = z ? behind[y] : 0;
    for (int x = 0; (x = (int)skip_zeros(row, (size_t)x, (size_t)width)) < width;) {
        struct run run = {.start = x, .region = UINT32_MAX};
        while (x < width && row[x] == row[run.start])
            x++;
        run.end = x;
        if (row[run.start] != value)
            continue;
        join(labelling, &run, slice, &next_above, starts[y]);
        join(labelling, &run, !slice, &next_behind, z ? behind[y + 1] : 0);
        struct connected_region own = {(uint32_t)(labelling->regions.size / sizeof own),
                                       {0, z, y, run.start},
                                       {1, z + 1, y + 1, run.end}};
        if (run.region == UINT32_MAX) {
            run.region = own.parent;
            if (buffer_append(&labelling->regions, &own, sizeof own, err) < 0)
                return -1;
        }
        extend((struct connected_region *)labelling->regions.data + run.region, &own);
        if (buffer_append(&labelling->runs[slice], &run, sizeof run, err) < 0)
            return -1;
    }
    starts[y + 1] = labelling->runs[slice].size / sizeof(struct run);
    return 0;
}

static int label(struct labelling *labelling, const uint16_t *mask, const int size[ARRAY_AXES],
                 int value, struct prong_error *err)
{
    size_t starts_bytes = ((size_t)size[AXIS_HEIGHT] + 1) * sizeof(size_t);
    if (buffer_append(&labelling->row_starts[0], NULL, starts_bytes, err) < 0 ||
        buffer_append(&labelling->row_starts[1], NULL, starts_bytes, err) < 0)
        return -1;
    for (int z = 0; z < size[AXIS_DEPTH]; z++) {
        labelling->runs[z % 2].size = 0;
        for (int y = 0; y < size[AXIS_HEIGHT]; y++, mask += size[AXIS_WIDTH])
            if (label_row(labelling, mask, size[AXIS_WIDTH], value, z, y, err) < 0)
                return -1;
    }
    return 0;
}

/* Of two that are equally large, the later one counts as the larger. */
static struct array_box draw_region(const struct buffer *found, struct random *random)
{
    const struct connected_region *regions = (const struct connected_region *)found->data;
    struct array_box largest[2] = {0};
    for (size_t i = 0; i < found->size / sizeof *regions; i++) {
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

int foreground_draw(const uint16_t *mask, const int size[ARRAY_AXES], int ignore,
                    struct random *random, struct array_box *box, struct prong_error *err)
{
    size_t elements = (size_t)size[AXIS_DEPTH] * size[AXIS_HEIGHT] * size[AXIS_WIDTH];
    int value = draw_class(mask, elements, ignore, random);
    if (value == 0)
        return 0;
    struct labelling labelling = {0};
    int result = label(&labelling, mask, size, value, err);
    if (result == 0)
        *box = draw_region(&labelling.regions, random);
    for (int i = 0; i < 2; i++) {
        buffer_free(&labelling.runs[i]);
        buffer_free(&labelling.row_starts[i]);
    }
    buffer_free(&labelling.regions);
    return result < 0 ? -1 : 1;
}
