#include "io/dataset/image_sizes.h"

#include "io/dataset/arrays.h"
#include "io/dataset/object_row.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"
#include "src/base/stop.h"

#include <limits.h>

enum { IMAGES_IN_A_TASK = 256, SLOW_IMAGES = 20000, FIRST_TRANSPOSING_ORIENTATION = 5 };

struct size_reader {
    const struct dataset *dataset;
    const struct sample_field *objects;
    struct kernels kernels;
    int64_t first, count;
    struct extent *sizes;
};

static int open_for_size(struct dataset_reader *reader, int64_t id, struct extent *size,
                         int *orientation, struct prong_error *err)
{
    if (dataset_arrays(reader->dataset)) {
        const struct array_source *array = dataset_open_array(reader, id, ROLE_INPUT, err);
        if (!array)
            return -1;
        *size = (struct extent){array->shape.size[AXIS_WIDTH], array->shape.size[AXIS_HEIGHT]};
        *orientation = ORIENTATION_UPRIGHT;
        return stop_check(err);
    }
    const struct image_source *source = dataset_open_image(reader, id, err);
    *size = source ? source->size : (struct extent){0};
    *orientation = reader->decoder.orientation;
    return source || error_is_bad_image(err) ? stop_check(err) : -1;
}

static int read_size(const struct size_reader *all, struct dataset_reader *reader, int64_t id,
                     struct extent *size, struct prong_error *err)
{
    /* An image of another size than its annotations say is refused when it is read. */
    if (all->objects) {
        struct object_row row = {0};
        size_t bytes;
        const void *stored = field_row(all->objects, id, &bytes);
        int result = object_row_open(&row, stored, bytes, err);
        *size = row.head.size;
        if (result < 0 || size->width)
            return result;
    }
    int orientation;
    int64_t stored_id = id;
    const struct pack *pack = dataset_stored(all->dataset, &stored_id)->pack;
    if (pack) {
        const struct pack_entry *entry = pack_entry_of(pack, stored_id);
        *size = (struct extent){(int)entry->width, (int)entry->height};
        orientation = entry->orientation;
    } else if (open_for_size(reader, id, size, &orientation, err) < 0) {
        return -1;
    }
    if (all->dataset->settings.exif_orientation && orientation >= FIRST_TRANSPOSING_ORIENTATION)
        *size = (struct extent){size->height, size->width};
    return 0;
}

static int read_some(void *context, size_t task, struct prong_error *err)
{
    const struct size_reader *all = context;
    struct dataset_reader reader = {.dataset = all->dataset, .decoder.kernels = &all->kernels};
    int64_t first = (int64_t)task * IMAGES_IN_A_TASK;
    int result = 0;
    for (int64_t i = first; result == 0 && i < MIN(first + IMAGES_IN_A_TASK, all->count); i++)
        result = read_size(all, &reader, all->first + i, &all->sizes[i], err);
    dataset_reader_free(&reader);
    return result;
}

int image_sizes_read(const struct dataset *dataset, int64_t first, int64_t count,
                     struct extent *sizes, struct prong_error *err)
{
    struct size_reader all = {.dataset = dataset,
                              .objects = field_table_find(&dataset->catalog.fields, OBJECTS_FIELD),
                              .first = first,
                              .count = count,
                              .sizes = sizes};
    if (kernels_from_environment(&all.kernels, err) < 0)
        return -1;
    return parallel_for((size_t)DIVIDE_UP(count, IMAGES_IN_A_TASK), read_some, &all, err);
}

void image_sizes_warn_if_slow(const struct dataset *dataset, const struct logger *log)
{
    if (!dataset->pack && dataset->catalog.count >= SLOW_IMAGES &&
        !field_table_find(&dataset->catalog.fields, OBJECTS_FIELD))
        log_warning(log,
                    "the job needs the size of every image, so it first reads all %lld; set "
                    "dataset.cache, or use a pack, to do that only once",
                    (long long)dataset->catalog.count);
}
