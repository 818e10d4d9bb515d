#include "io/dataset/arrays.h"

#include "io/dataset/array_image.h"
#include "io/dataset/scanned_array.h"
#include "io/pack/array_record.h"

#include <stdlib.h>
#include <string.h>

struct array_reader {
    struct array_record_source packed[ROLE_COUNT];
    struct scanned_array *scanned[ROLE_COUNT];
    int64_t input_id; /* the last one opened, plus 1 */
    struct array_shape input_shape;
    struct array_image image;
};

const struct array_kinds *dataset_arrays(const struct dataset *dataset)
{
    return dataset->array_rows ? &dataset->arrays : NULL;
}

bool arrays_are_images(const struct array_kinds *kinds)
{
    const struct array_kind *input = &kinds->role[ROLE_INPUT];
    int channels = input->shape.size[AXIS_CHANNEL];
    return array_fits_image(input->shape) && input->type == ELEMENT_UINT8 &&
           !input->shape.has_depth && (channels == 1 || channels == RGB_CHANNELS) &&
           !kinds->role[ROLE_TARGET].is_present;
}

int dataset_find_arrays(struct dataset *dataset, struct prong_error *err)
{
    const struct sample_field *field = field_table_find(&dataset->catalog.fields, ARRAY_FIELD);
    if (!field)
        return 0;
    if (field->type != VALUES_INT64 || field->columns ||
        (dataset->scan.header && !dataset->scan.array_origins))
        return fail_with(err, "%s: its list of arrays is impossible", dataset->path);
    if (array_kinds_read(&dataset->arrays, field->source, err) < 0)
        return fail_in(err, "%s", dataset->path);
    dataset->array_rows = field->values;
    return 0;
}

/* How many steps `other` lies after `id` in their stack, or -1 if it is earlier or in another. */
static int64_t steps_between(const struct dataset *dataset, int64_t id, int64_t other)
{
    const char *name = catalog_name(&dataset->catalog, id), *hash = strrchr(name, '#');
    int64_t from = dataset->array_rows[id], to = dataset->array_rows[other];
    return hash && from >= 0 && to >= from &&
                   strncmp(name, catalog_name(&dataset->catalog, other),
                           (size_t)(hash - name) + 1) == 0
               ? to - from
               : -1;
}

int64_t dataset_later_id(const struct dataset *dataset, int64_t id, int64_t steps)
{
    int64_t count = dataset->catalog.count;
    if (dataset->arrays.steps_ahead)
        return dataset->array_rows[id] < count ? MAX(dataset->array_rows[id], -1) : -1;
    /* It is nearer than `steps` in a pack that lacks some of the samples between them. */
    int64_t low = id + 1, high = MIN(id + steps, count - 1);
    for (int64_t other = high; low <= high; other = low + (high - low) / 2) {
        int64_t found = steps_between(dataset, id, other);
        if (found == steps)
            return other;
        if (found < 0 || found > steps)
            high = other - 1;
        else
            low = other + 1;
    }
    return -1;
}

static bool have_one_size(struct array_shape a, struct array_shape b)
{
    a.size[AXIS_CHANNEL] = b.size[AXIS_CHANNEL];
    return array_shapes_equal(a, b);
}

int array_kind_check(struct array_kind first, enum element_type type, struct array_shape shape,
                     bool needs_size, struct prong_error *err)
{
    char own[ARRAY_SHAPE_TEXT], other[ARRAY_SHAPE_TEXT];
    if (array_kind_matches(first, (struct array_kind){true, type, shape}) &&
        (!needs_size || have_one_size(first.shape, shape)))
        return 0;
    return fail_with(
        err, "it holds %s %s, and the first sample's file holds %s %s; convert it, or leave it out",
        element_names[type], array_shape_text(shape, own), element_names[first.type],
        array_shape_text(first.shape, other));
}

int array_target_check(struct array_shape input, struct array_shape target, struct prong_error *err)
{
    char own[ARRAY_SHAPE_TEXT], other[ARRAY_SHAPE_TEXT];
    return have_one_size(input, target)
               ? 0
               : fail_with(err, "the mask or target is %s, and its input is %s; give them one size",
                           array_shape_text(target, own), array_shape_text(input, other));
}

static int fail_at_sample(const struct dataset *dataset, int64_t id, struct prong_error *err)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    dataset_file_path(dataset, id, path, &ignored);
    return fail_in(err, "%s", path);
}

int dataset_refuse_array_size(const struct dataset *dataset, int64_t id, struct array_shape shape,
                              struct prong_error *err)
{
    char own[ARRAY_SHAPE_TEXT], first[ARRAY_SHAPE_TEXT];
    error_set(err, PRONG_ERROR_OTHER,
              "it is %s, and the first sample is %s; end the recipe at one size, with a crop or a "
              "resize, or leave it out",
              array_shape_text(shape, own),
              array_shape_text(dataset->arrays.role[ROLE_INPUT].shape, first));
    return fail_at_sample(dataset, id, err);
}

static struct array_source *open_packed(struct array_record_source *packed,
                                        const struct dataset *pack, int64_t id,
                                        enum sample_role role, const struct kernels *kernels,
                                        struct prong_error *err)
{
    struct record record;
    struct array_source *source = pack_record(pack->pack, id, &record, err) < 0
                                      ? NULL
                                      : array_record_open(packed, &record, role, kernels, err);
    if (!source || array_kind_check(pack->arrays.role[role], source->format.type, source->shape,
                                    false, err) == 0)
        return source;
    fail_at_sample(pack, id, err);
    return NULL;
}

static struct array_source *open_stored(struct dataset_reader *reader, int64_t id,
                                        enum sample_role role, struct prong_error *err)
{
    const struct dataset *stored = dataset_stored(reader->dataset, &id);
    int64_t steps = reader->dataset->arrays.steps_ahead;
    enum sample_role wanted = role;
    if (role == ROLE_TARGET && steps) {
        int64_t later = dataset_later_id(stored, id, steps);
        if (later >= 0) {
            id = later;
            wanted = ROLE_INPUT;
        }
    }
    if (stored->pack)
        return open_packed(&reader->arrays->packed[role], stored, id, wanted,
                           reader->decoder.kernels, err);
    return scanned_array_open(&reader->arrays->scanned[role], reader, stored, id, wanted, err);
}

struct array_source *dataset_open_array(struct dataset_reader *reader, int64_t id,
                                        enum sample_role role, struct prong_error *err)
{
    if (!reader->arrays && !(reader->arrays = calloc(1, sizeof *reader->arrays))) {
        (void)fail_memory(err);
        return NULL;
    }
    struct array_reader *arrays = reader->arrays;
    struct array_source *source = open_stored(reader, id, role, err);
    if (source && role == ROLE_INPUT) {
        arrays->input_id = id + 1;
        arrays->input_shape = source->shape;
    } else if (source && arrays->input_id == id + 1 &&
               array_target_check(arrays->input_shape, source->shape, err) < 0) {
        fail_at_sample(reader->dataset, id, err);
        return NULL;
    }
    return source;
}

struct image_source *dataset_open_array_image(struct dataset_reader *reader, int64_t id,
                                              struct prong_error *err)
{
    char text[ARRAY_KINDS_TEXT];
    if (!arrays_are_images(&reader->dataset->arrays)) {
        error_set(err, PRONG_ERROR_OTHER,
                  "%s holds arrays of %s, and this needs 8-bit images of one or three channels",
                  reader->dataset->path, array_kinds_text(&reader->dataset->arrays, text));
        return NULL;
    }
    reader->decoder.orientation = ORIENTATION_UPRIGHT;
    struct array_source *array = dataset_open_array(reader, id, ROLE_INPUT, err);
    struct image_source *image =
        array ? array_image_open(&reader->arrays->image, array, reader->decoder.kernels, err)
              : NULL;
    if (array && !image)
        fail_at_sample(reader->dataset, id, err);
    return image;
}

int dataset_pack_arrays(struct dataset_reader *reader, int64_t id, struct buffer *record,
                        struct pack_entry *entry, struct prong_error *err)
{
    const struct dataset *dataset = reader->dataset;
    struct array_source *sources[ROLE_COUNT] = {NULL};
    for (enum sample_role role = 0; role < ROLE_COUNT; role++) {
        bool has_own_record =
            role == ROLE_TARGET && dataset->arrays.steps_ahead && dataset->array_rows[id] >= 0;
        if (dataset->arrays.role[role].is_present && !has_own_record &&
            !(sources[role] = dataset_open_array(reader, id, role, err)))
            return -1;
    }
    return array_record_encode(sources, reader->decoder.kernels, record, entry, err) < 0
               ? fail_at_sample(dataset, id, err)
               : 0;
}

void array_reader_free(struct array_reader *arrays)
{
    if (!arrays)
        return;
    for (int role = 0; role < ROLE_COUNT; role++) {
        buffer_free(&arrays->packed[role].bytes);
        scanned_array_free(arrays->scanned[role]);
    }
    buffer_free(&arrays->image.pixels);
    free(arrays);
}
