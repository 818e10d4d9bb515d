#include "io/dataset/mask_reader.h"

#include "io/dataset/array_image.h"
#include "io/dataset/arrays.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/retry.h"

#include <string.h>

#define PNG_SIGNATURE "\x89PNG\r\n\x1A\n"
#define MISSING_REMEDY \
    "add it, or leave such images out with dataset.select or dataset.empty_images: drop"

enum { STAMPED_MASKS = 64 };

static const struct sample_field *mask_field(const struct dataset *dataset)
{
    return field_table_find(&dataset->catalog.fields, MASK_FIELD);
}

/* Returns 1 if the mask has a file of its own, 0 if not, or -1. */
static int find_file(const struct dataset *dataset, int64_t id, char *path, struct prong_error *err)
{
    const struct dataset *source = dataset_source_of(dataset, &id);
    const struct sample_field *field = mask_field(source);
    const char *folder = source->settings.masks, *base = source->settings.working_folder;
    size_t size = 0;
    const char *name = field ? field_row(field, id, &size) : NULL; /* arrays have none */
    if (!folder || !size || field->type != VALUES_TEXT)
        return 0;
    bool is_joined = base && *folder != '/';
    return path_format(path, err, "%s%s%s/%.*s", is_joined ? base : "", is_joined ? "/" : "",
                       folder, (int)MIN(size, PATH_MAX), name) < 0
               ? -1
               : 1;
}

/* Puts "its mask NAME: " before the message. */
static int add_name(const struct dataset *dataset, int64_t id, struct prong_error *err)
{
    char path[PATH_MAX];
    struct prong_error ignored;
    if (error_is_bad_image(err))
        err->code = PRONG_ERROR_OTHER;
    return find_file(dataset, id, path, &ignored) > 0 ? fail_in(err, "its mask %s", path)
                                                      : fail_in(err, "its mask");
}

static int read_file(const char *path, struct buffer *out, struct prong_error *err)
{
    struct stat status;
    /* Opening a pipe would wait for ever. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail_with(err, "%s is not an ordinary file", path);
    for (int failures = 0; file_read(path, IMAGE_MAX_BYTES, out, err) < 0;)
        if (!retry_after_pause(&failures, err))
            return -1;
    return 0;
}

static int read_member(const struct dataset *dataset, int64_t id, struct buffer *out,
                       struct prong_error *err)
{
    struct sample_location mask;
    size_t size;
    const void *row = field_row(mask_field(dataset), id, &size);
    const struct dataset *stored = dataset_stored(dataset, &id);
    if (size == 0)
        return fail_with(err, "it has no mask; " MISSING_REMEDY);
    if (size != sizeof mask || !stored->containers)
        return fail_with(err, "its mask is not in the pack; make a new one with dataset.masks set");
    memcpy(&mask, row, sizeof mask);
    if (mask.size > IMAGE_MAX_BYTES)
        return fail_with(err, "its mask is larger than the limit of %zu bytes", IMAGE_MAX_BYTES);
    if (buffer_reserve(out, mask.size, err) < 0)
        return -1;
    out->size = mask.size;
    /* The offset counts from the image, and wraps around for a mask that comes before it. */
    return containers_read(stored->containers, id, out->data, mask.size,
                           mask.offset - stored->scan.locations[id].offset, NULL, err);
}

static int open_png(struct mask_reader *mask, struct prong_error *err)
{
    const struct buffer *file = &mask->file;
    const struct raster *raster = &mask->decoder.raster.raster;
    if (file->size < strlen(PNG_SIGNATURE) ||
        memcmp(file->data, PNG_SIGNATURE, strlen(PNG_SIGNATURE)) != 0)
        return fail_with(err, "it is not a PNG file; save it as one, with a class number for each "
                              "pixel");
    if (!decoder_open(&mask->decoder, file->data, file->size, err))
        return -1;
    if (raster->colours != COLOURS_GREY && raster->colours != COLOURS_PALETTE)
        return fail_with(err, "it has colours, and not class numbers; map each colour to its "
                              "class, and save the result as a grey or palette PNG");
    mask->size = raster->size;
    return 0;
}

int mask_reader_open(struct mask_reader *mask, struct dataset_reader *reader, int64_t id,
                     struct prong_error *err)
{
    const struct dataset *dataset = reader->dataset;
    mask->array = NULL;
    if (dataset_arrays(dataset)) {
        mask->array = dataset_open_array(reader, id, ROLE_MASK, err);
        if (!mask->array)
            return -1;
        mask->size = (struct extent){mask->array->shape.size[AXIS_WIDTH],
                                     mask->array->shape.size[AXIS_HEIGHT]};
        return 0;
    }
    char path[PATH_MAX];
    size_t row_size;
    field_row(mask_field(dataset), id, &row_size);
    int has_file = find_file(dataset, id, path, err);
    int is_packed =
        has_file || !row_size ? 0 : dataset_mask_record(dataset, id, &mask->record, err);
    if (has_file < 0 || is_packed < 0)
        return -1;
    mask->decoder.kernels = reader->decoder.kernels;
    mask->is_packed = is_packed;
    if (is_packed) {
        const struct pack_entry *entry = &mask->record.entry;
        mask->size = (struct extent){(int)entry->width, (int)entry->height};
        return entry->width && entry->width <= IMAGE_MAX_SIDE && entry->height &&
                       entry->height <= IMAGE_MAX_SIDE &&
                       (uint64_t)entry->width * entry->height <= IMAGE_MAX_PIXELS
                   ? 0
                   : fail_damaged(&mask->record, 0, entry->size, err);
    }
    if ((has_file ? read_file(path, &mask->file, err)
                  : read_member(dataset, id, &mask->file, err)) < 0)
        return -1;
    return open_png(mask, err) < 0 ? add_name(dataset, id, err) : 0;
}

const char *orientation_advice(const struct dataset *dataset, struct extent stated,
                               struct extent image)
{
    if (stated.width != image.height || stated.height != image.width)
        return "";
    return dataset->settings.exif_orientation
               ? ", or turn dataset.exif_orientation off if it is for the image as it is stored"
               : ", or set dataset.exif_orientation if it is for the image turned upright";
}

int mask_reader_check_size(const struct mask_reader *mask, const struct dataset_reader *reader,
                           int64_t id, struct extent image, struct prong_error *err)
{
    if (mask->size.width == image.width && mask->size.height == image.height)
        return 0;
    error_set(err, PRONG_ERROR_OTHER,
              "it is %d x %d pixels, but the image is %d x %d; resize the mask%s", mask->size.width,
              mask->size.height, image.width, image.height,
              orientation_advice(reader->dataset, mask->size, image));
    return add_name(reader->dataset, id, err);
}

/* Values are not scaled to 8 bits, as an image's are, and a grey mask's alpha is dropped. */
static void copy_classes(const struct raster *raster, int left, int y, int width,
                         uint16_t *restrict out)
{
    const uint8_t *restrict row = raster->top_row + y * raster->stride;
    size_t bits = (size_t)raster->bits, step = (size_t)raster->samples * bits;
    for (int x = 0; step == 8 && x < width; x++)
        out[x] = row[left + x];
    for (int x = 0; step != 8 && x < width; x++) {
        size_t bit = (size_t)(left + x) * step;
        const uint8_t *at = row + bit / 8;
        out[x] = (uint16_t)(bits == 16 ? at[0] << 8 | at[1]
                                       : *at >> (8 - bits - bit % 8) & ((1 << bits) - 1));
    }
}

int mask_reader_decode(struct mask_reader *mask, struct region region, uint16_t *out,
                       struct prong_error *err)
{
    if (mask->array)
        return array_read_classes(mask->array, region, out, err);
    if (mask->is_packed)
        return mask_record_decode(&mask->record, region, mask->decoder.kernels, &mask->scratch, out,
                                  err);
    for (int y = 0; y < region.height; y++, out += region.width)
        copy_classes(&mask->decoder.raster.raster, region.left, region.top + y, region.width, out);
    return 0;
}

void mask_reader_free(struct mask_reader *mask)
{
    buffer_free(&mask->scratch.head);
    buffer_free(&mask->scratch.bands);
    buffer_free(&mask->file);
    decoder_free(&mask->decoder);
}

int masks_check_present(const struct dataset *dataset, struct prong_error *err)
{
    const struct sample_field *field = mask_field(dataset);
    int64_t missing = 0, first = 0;
    for (int64_t id = 0; id < dataset->catalog.count; id++) {
        size_t size;
        field_row(field, id, &size);
        if (size == 0 && missing++ == 0)
            first = id;
    }
    char path[PATH_MAX];
    if (missing == 0 || dataset_file_path(dataset, first, path, err) < 0)
        return missing ? -1 : 0;
    return fail_with(err,
                     "%.400s has no mask, which would be a PNG with its stem in dataset.masks "
                     "(images with none: %lld of %lld); " MISSING_REMEDY,
                     path, (long long)missing, (long long)dataset->catalog.count);
}

/* A pack serves jobs with and without dataset.exif_orientation, so either size will do. */
static int check_size_for_pack(const struct mask_reader *mask, const struct dataset_reader *reader,
                               int64_t id, const struct pack_entry *image, struct prong_error *err)
{
    struct extent upright = packed_image_size(image, true);
    if (image->kind == RECORD_BAD ||
        (mask->size.width == upright.width && mask->size.height == upright.height))
        return 0;
    return mask_reader_check_size(mask, reader, id, packed_image_size(image, false), err);
}

static int make_record(struct mask_reader *mask, struct dataset_reader *reader, int64_t id,
                       struct buffer *values, struct buffer *out, struct pack_entry *entry,
                       struct prong_error *err)
{
    if (mask_reader_open(mask, reader, id, err) < 0 ||
        check_size_for_pack(mask, reader, id, entry, err) < 0)
        return -1;
    struct region whole = {0, 0, mask->size.width, mask->size.height};
    size_t pixels = (size_t)whole.width * (size_t)whole.height;
    if (buffer_reserve(values, pixels * sizeof(uint16_t), err) < 0 ||
        mask_reader_decode(mask, whole, (uint16_t *)values->data, err) < 0)
        return -1;
    return mask_record_encode((const uint16_t *)values->data, mask->size, out, entry, err);
}

int mask_make_record(struct dataset_reader *reader, int64_t id, struct buffer *out,
                     struct pack_entry *entry, struct prong_error *err)
{
    struct mask_reader mask = {0};
    struct buffer values = {0};
    int result = make_record(&mask, reader, id, &values, out, entry, err);
    buffer_free(&values);
    mask_reader_free(&mask);
    char path[PATH_MAX];
    if (result == 0 || dataset_file_path(reader->dataset, id, path, err) < 0)
        return result;
    return fail_in(err, "%s", path);
}

int mask_stamp(const struct dataset *dataset, int64_t id, uint64_t *stamp, struct prong_error *err)
{
    char path[PATH_MAX];
    struct stat status;
    int has_file = find_file(dataset, id, path, err);
    *stamp = 0;
    if (has_file <= 0)
        return has_file;
    if (retry_stat(path, &status, err) < 0)
        return -1;
    int64_t metadata[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    *stamp = hash_bytes(metadata, sizeof metadata);
    return 0;
}

int masks_extend_content_stamp(const struct dataset *dataset, uint64_t *stamp,
                               struct prong_error *err)
{
    int64_t count = MIN(dataset->catalog.count, STAMPED_MASKS);
    struct buffer file = {0};
    int result = 0;
    for (int64_t i = 0; result >= 0 && i < count; i++) {
        char path[PATH_MAX];
        result = find_file(dataset, i * dataset->catalog.count / count, path, err);
        if (result > 0 && (result = read_file(path, &file, err)) == 0)
            *stamp = hash_extend(*stamp, file.data, file.size);
    }
    buffer_free(&file);
    return MIN(result, 0);
}
