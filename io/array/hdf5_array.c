#include "io/array/hdf5_array.h"

#include "io/array/hdf5_filters.h"
#include "io/array/hdf5_index.h"
#include "src/base/text.h"

#include <stdlib.h>

enum {
    MAX_GAP_BYTES = 8 << 10, /* reading through this much costs about as much as another read */
    MAX_KEPT_BYTES = 32 << 20,
    MAX_KEPT_CHUNKS = 1024,
    /* A filtered chunk is held whole. It may have this size, or that of a few samples. */
    MAX_CHUNK_BYTES = 256 << 20,
    MAX_CHUNK_SAMPLES = 4,
    NO_AXIS = -1,
};

/* A box in the dataset's own axes. */
struct region {
    uint64_t start[HDF5_MAX_RANK], end[HDF5_MAX_RANK];
};

/* Goes through a region in cells that start at `origin` and have the size `step`. */
struct grid_walk {
    int rank;
    struct region region, cell;
    uint64_t origin[HDF5_MAX_RANK], step[HDF5_MAX_RANK];
    enum { WALK_ENDED, WALK_READY, WALK_RUNNING } state;
};

struct kept_chunk {
    uint64_t file_serial, address;
    struct buffer bytes;
};

struct hdf5_array {
    struct array_source source;
    struct hdf5_file *file;
    struct hdf5_dataset dataset;
    uint64_t stride[HDF5_MAX_RANK]; /* in a chunk, in bytes */
    int own_axis[ARRAY_AXES];       /* the dataset's, or NO_AXIS */
    uint64_t index;
    const bool *wanted;

    struct grid_walk chunks, pieces;
    uint64_t chunk_start[HDF5_MAX_RANK];
    struct hdf5_chunk chunk;
    const uint8_t *unfiltered; /* the whole chunk, or NULL if it is read piece by piece */

    struct buffer piece;
    struct hdf5_filters filters;
    size_t kept_count, chunks_seen;
    struct kept_chunk kept[MAX_KEPT_CHUNKS];
};

static void set_cell(struct grid_walk *walk, int axis, uint64_t start)
{
    uint64_t step = MAX(walk->step[axis], 1);
    walk->cell.start[axis] = start;
    walk->cell.end[axis] =
        MIN(start + step - (start - walk->origin[axis]) % step, walk->region.end[axis]);
}

static bool next_cell(struct grid_walk *walk)
{
    int rank = walk->rank;
    if (walk->state == WALK_READY) {
        for (int axis = 0; axis < rank; axis++)
            set_cell(walk, axis, walk->region.start[axis]);
        walk->state = WALK_RUNNING;
        return true;
    }
    for (int axis = rank - 1; walk->state == WALK_RUNNING && axis >= 0; axis--) {
        bool has_more = walk->cell.end[axis] < walk->region.end[axis];
        set_cell(walk, axis, has_more ? walk->cell.end[axis] : walk->region.start[axis]);
        if (has_more)
            return true;
    }
    walk->state = WALK_ENDED;
    return false;
}

static void start_region(struct hdf5_array *array, const struct region *region)
{
    array->chunks =
        (struct grid_walk){.rank = array->dataset.rank, .region = *region, .state = WALK_READY};
    for (int axis = 0; axis < array->dataset.rank; axis++)
        array->chunks.step[axis] = array->dataset.chunk_size[axis];
    array->pieces.state = WALK_ENDED;
    array->chunks_seen = 0;
}

static bool is_wanted(const struct hdf5_array *array, const struct region *region)
{
    int axis = array->own_axis[AXIS_CHANNEL];
    if (!array->wanted || axis == NO_AXIS)
        return true;
    for (uint64_t channel = region->start[axis]; channel < region->end[axis]; channel++)
        if (array->wanted[channel])
            return true;
    return false;
}

static int unfilter_chunk(struct hdf5_array *array, struct prong_error *err)
{
    /* The next sample goes through the same chunks in the same order, if they hold it too. */
    size_t turn = array->chunks_seen++;
    struct kept_chunk *kept = &array->kept[MIN(turn, array->kept_count - 1)];
    if (kept->file_serial != array->file->serial || kept->address != array->chunk.stored.address ||
        kept->bytes.size != array->dataset.chunk_bytes) {
        kept->file_serial = 0;
        if (hdf5_chunk_read(&array->filters, array->file, &array->dataset, array->chunk,
                            &kept->bytes, err) < 0)
            return -1;
        kept->file_serial = array->file->serial;
        kept->address = array->chunk.stored.address;
        kept->bytes.size = array->dataset.chunk_bytes;
    }
    array->unfiltered = kept->bytes.data;
    return 0;
}

/* A piece of a plain chunk is one read, from its first element to its last. */
static void plan_pieces(struct hdf5_array *array)
{
    struct grid_walk *pieces = &array->pieces;
    int last = array->dataset.rank - 1;
    uint64_t span = array->stride[last];
    bool is_full = false;
    *pieces =
        (struct grid_walk){.rank = last + 1, .region = array->chunks.cell, .state = WALK_READY};
    for (int axis = last; axis >= 0; axis--) {
        uint64_t size = pieces->region.end[axis] - pieces->region.start[axis], step = size;
        uint64_t stride = array->stride[axis];
        if (!array->unfiltered) {
            bool picks = array->wanted && axis == array->own_axis[AXIS_CHANNEL] && axis < last &&
                         stride > MAX_GAP_BYTES;
            step = is_full || picks || stride - span > MAX_GAP_BYTES
                       ? 1
                       : MIN(size, (ARRAY_PIECE_BYTES - span) / stride + 1);
            span += (step - 1) * stride;
            is_full |= step < size;
        }
        pieces->origin[axis] = pieces->region.start[axis];
        pieces->step[axis] = step;
    }
}

static int open_chunk(struct hdf5_array *array, struct prong_error *err)
{
    const struct hdf5_dataset *dataset = &array->dataset;
    uint64_t place[HDF5_MAX_RANK];
    for (int axis = 0; axis < dataset->rank; axis++) {
        place[axis] = array->chunks.cell.start[axis] / dataset->chunk_size[axis];
        array->chunk_start[axis] = place[axis] * dataset->chunk_size[axis];
    }
    array->unfiltered = NULL;
    if (hdf5_chunk_find(array->file, dataset, place, &array->chunk, err) < 0 ||
        (dataset->filter_count && array->chunk.stored.address != HDF5_NO_ADDRESS &&
         unfilter_chunk(array, err) < 0))
        return -1;
    plan_pieces(array);
    return 0;
}

static void fill(uint8_t *out, size_t size, const struct hdf5_dataset *dataset)
{
    size_t done = (size_t)element_bytes(dataset->format.type);
    memcpy(out, dataset->fill, done);
    for (; done < size; done *= 2)
        memcpy(out + done, out, MIN(done, size - done));
}

/* Moves `pieces.cell` on, and gives its first element. Returns 1, or 0 after the last. */
static int next_data(struct hdf5_array *array, const uint8_t **data, struct prong_error *err)
{
    const struct region *cell = &array->pieces.cell;
    int rank = array->dataset.rank;
    for (bool has_cell; !(has_cell = next_cell(&array->pieces)) || !is_wanted(array, cell);) {
        if (has_cell)
            continue;
        if (!next_cell(&array->chunks))
            return 0;
        if (is_wanted(array, &array->chunks.cell) && open_chunk(array, err) < 0)
            return -1;
    }
    struct hdf5_range range = {0, array->stride[rank - 1]};
    for (int axis = 0; axis < rank; axis++) {
        range.address += (cell->start[axis] - array->chunk_start[axis]) * array->stride[axis];
        range.size += (cell->end[axis] - cell->start[axis] - 1) * array->stride[axis];
    }
    if (array->unfiltered) {
        *data = array->unfiltered + range.address;
        return 1;
    }
    if (buffer_reserve(&array->piece, range.size, err) < 0)
        return -1;
    *data = array->piece.data;
    if (array->chunk.stored.address == HDF5_NO_ADDRESS) {
        fill(array->piece.data, range.size, &array->dataset);
        return 1;
    }
    range.address += array->chunk.stored.address;
    return hdf5_read(array->file, range, array->piece.data, err) < 0 ? -1 : 1;
}

static int select_box(struct array_source *source, const struct array_box *box, const bool *wanted,
                      struct prong_error *err)
{
    (void)err;
    struct hdf5_array *array = (struct hdf5_array *)source;
    struct region region = {.start = {array->index}, .end = {array->index + 1}};
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        int own = array->own_axis[axis];
        if (own == NO_AXIS)
            continue;
        region.start[own] = (uint64_t)box->start[axis];
        region.end[own] = region.start[own] + (uint64_t)box->size[axis];
        /* All the channels of a chunk's pixels, so that a row has no gaps. */
        if (axis == AXIS_CHANNEL && own == array->dataset.rank - 1) {
            uint64_t unit = array->dataset.chunk_size[own];
            region.start[own] -= region.start[own] % unit;
            region.end[own] = MIN(ROUND_UP(region.end[own], unit), array->dataset.size[own]);
        }
    }
    array->wanted = wanted;
    start_region(array, &region);
    return 0;
}

static int next_piece(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err)
{
    struct hdf5_array *array = (struct hdf5_array *)source;
    const struct region *cell = &array->pieces.cell;
    int result = next_data(array, &piece->data, err);
    for (int axis = 0; result > 0 && axis < ARRAY_AXES; axis++) {
        int own = array->own_axis[axis];
        piece->box.start[axis] = own == NO_AXIS ? 0 : (int)cell->start[own];
        piece->box.size[axis] = own == NO_AXIS ? 1 : (int)(cell->end[own] - cell->start[own]);
        piece->stride[axis] = (ptrdiff_t)array->stride[own == NO_AXIS ? 0 : own];
    }
    return result;
}

static int map_axes(const struct hdf5_dataset *dataset, const char *axes, int own_axis[ARRAY_AXES],
                    struct array_shape *shape, struct prong_error *err)
{
    char text[128];
    int first = dataset->rank - (int)strlen(axes);
    if (first < 0 || first > 1)
        return fail_with(err, "the axes '%s' do not fit %s: set dataset.axes to those of a sample",
                         axes, hdf5_dataset_text(dataset, text, sizeof text));
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        const char *letter = strchr(axes, "cdhw"[axis]);
        own_axis[axis] = letter ? first + (int)(letter - axes) : NO_AXIS;
        uint64_t size = letter ? dataset->size[own_axis[axis]] : 1;
        if (!size || size > (axis == AXIS_CHANNEL ? MAX_ARRAY_CHANNELS : MAX_ARRAY_SIDE))
            return fail_with(err,
                             "%s cannot have the axes '%s': a sample has 1 to %d channels, and "
                             "sides of 1 to %d; check dataset.axes",
                             hdf5_dataset_text(dataset, text, sizeof text), axes,
                             MAX_ARRAY_CHANNELS, MAX_ARRAY_SIDE);
        shape->size[axis] = (int)size;
    }
    shape->has_depth = own_axis[AXIS_DEPTH] != NO_AXIS;
    return 0;
}

static int set_dataset(struct hdf5_array *array, struct hdf5_file *file,
                       const struct hdf5_dataset *given, bool is_stacked, struct prong_error *err)
{
    struct hdf5_dataset *dataset = &array->dataset;
    array->file = file;
    array->wanted = NULL;
    array->chunks.state = array->pieces.state = WALK_ENDED;
    *dataset = *given;
    if (!dataset->rank)
        dataset->size[0] = dataset->chunk_size[0] = dataset->rank = 1;
    uint64_t stride = (uint64_t)element_bytes(dataset->format.type);
    double sample_bytes = (double)stride;
    for (int axis = dataset->rank - 1; axis >= 0; axis--) {
        array->stride[axis] = stride;
        stride *= dataset->chunk_size[axis];
        sample_bytes *= axis || !is_stacked ? (double)dataset->size[axis] : 1;
    }
    char text[32];
    if (dataset->filter_count &&
        (double)dataset->chunk_bytes > MAX(MAX_CHUNK_BYTES, MAX_CHUNK_SAMPLES * sample_bytes))
        return fail_with(err,
                         "%s has filtered chunks of %s, each of which would be held whole: give "
                         "a chunk one sample or less, with `h5repack -l CHUNK=...`",
                         file->path,
                         text_of_bytes(text, sizeof text, (double)dataset->chunk_bytes));
    size_t count = dataset->filter_count && is_stacked && dataset->chunk_size[0] > 1
                       ? CLAMP(MAX_KEPT_BYTES / dataset->chunk_bytes, 1, MAX_KEPT_CHUNKS)
                       : 1;
    while (array->kept_count > count) {
        struct kept_chunk *kept = &array->kept[--array->kept_count];
        buffer_free(&kept->bytes);
        kept->file_serial = 0;
    }
    array->kept_count = count;
    return 0;
}

static int fail_row(const struct hdf5_file *file, uint64_t row, struct prong_error *err)
{
    return fail_with(err, "%s has changed: a dataset no longer has row %llu", file->path,
                     (unsigned long long)row);
}

struct array_source *hdf5_array_open(struct hdf5_array *array, struct hdf5_file *file,
                                     const struct hdf5_dataset *dataset, const char *axes,
                                     uint64_t index, struct prong_error *err)
{
    bool is_stacked = (size_t)dataset->rank > strlen(axes);
    array->source = (struct array_source){
        .format = dataset->format, .select = select_box, .next_piece = next_piece};
    array->index = index;
    if (map_axes(dataset, axes, array->own_axis, &array->source.shape, err) < 0) {
        error_add_context(err, "%s", file->path);
        return NULL;
    }
    int result = index >= (is_stacked ? dataset->size[0] : 1)
                     ? fail_row(file, index, err)
                     : set_dataset(array, file, dataset, is_stacked, err);
    return result < 0 ? NULL : &array->source;
}

/* Copies the current piece to its place in `rows`, a line of the last axis at a time. */
static void copy_piece(const struct hdf5_array *array, const uint8_t *data, uint8_t *rows)
{
    int last = array->dataset.rank - 1;
    uint64_t element = array->stride[last];
    struct grid_walk lines = {.rank = last + 1, .region = array->pieces.cell, .state = WALK_READY};
    for (int axis = 0; axis <= last; axis++)
        lines.step[axis] = axis < last ? 1 : array->dataset.size[axis];
    while (next_cell(&lines)) {
        uint64_t from = 0, to = 0;
        for (int axis = 0; axis <= last; axis++) {
            uint64_t at = lines.cell.start[axis];
            from += (at - lines.region.start[axis]) * array->stride[axis];
            to = to * array->dataset.size[axis] + at - array->chunks.region.start[axis];
        }
        memcpy(rows + to * element, data + from,
               (lines.cell.end[last] - lines.cell.start[last]) * element);
    }
}

int hdf5_copy_rows(struct hdf5_array *array, struct hdf5_file *file,
                   const struct hdf5_dataset *dataset, uint64_t first, uint64_t count, void *out,
                   struct prong_error *err)
{
    if (set_dataset(array, file, dataset, true, err) < 0)
        return -1;
    if (first + count > array->dataset.size[0])
        return fail_row(file, first + count - 1, err);
    struct region region = {.start = {first}};
    for (int axis = 0; axis < array->dataset.rank; axis++) {
        region.end[axis] = axis ? dataset->size[axis] : first + count;
        if (region.end[axis] == region.start[axis])
            return 0;
    }
    start_region(array, &region);
    const uint8_t *data;
    int result;
    while ((result = next_data(array, &data, err)) > 0)
        copy_piece(array, data, out);
    return result;
}

struct hdf5_array *hdf5_array_create(struct prong_error *err)
{
    struct hdf5_array *array = calloc(1, sizeof *array);
    if (!array)
        (void)fail_memory(err);
    return array;
}

void hdf5_array_destroy(struct hdf5_array *array)
{
    if (!array)
        return;
    for (size_t i = 0; i < array->kept_count; i++)
        buffer_free(&array->kept[i].bytes);
    hdf5_filters_free(&array->filters);
    buffer_free(&array->piece);
    free(array);
}
