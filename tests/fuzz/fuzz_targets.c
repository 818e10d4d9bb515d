/* Targets. An input's first byte says what the rest is: an annotation file, a stored row of
 * objects, or a mask's record. */
#include "io/dataset/instance_mask.h"
#include "io/dataset/mask_record.h"
#include "io/dataset/source/coco_samples.h"
#include "io/dataset/source/json_stream.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_DRAWN_SIDE = 96, MASK_SETTINGS = 6, SHORT_JSON = 200 };

static uint8_t pixel_of(const struct instance_mask *mask, int x, int y)
{
    x -= mask->region.left;
    y -= mask->region.top;
    bool is_within = x >= 0 && x < mask->region.width && y >= 0 && y < mask->region.height;
    return is_within ? mask->pixels.data[y * mask->stride + x] : 0;
}

/* A part of a mask must be the same when less is asked for. */
static int draw(struct shape shape, struct extent size, struct prong_error *err)
{
    static struct instance_mask whole, part;
    struct region all = {0, 0, MIN(size.width, MAX_DRAWN_SIDE), MIN(size.height, MAX_DRAWN_SIDE)};
    struct region some = {all.width / 3, all.height / 4, (all.width + 1) / 2, (all.height + 1) / 2};
    if (instance_mask_draw(&whole, shape, size, all, err) < 0)
        return -1;
    require(instance_mask_draw(&part, shape, size, some, err) == 0);
    for (int y = some.top; y < some.top + some.height; y++)
        for (int x = some.left; x < some.left + some.width; x++)
            require(pixel_of(&part, x, y) == pixel_of(&whole, x, y) && pixel_of(&part, x, y) <= 1);
    return 0;
}

static int read_row(const uint8_t *bytes, size_t size, struct prong_error *err)
{
    struct object_row row;
    struct stored_object object;
    if (object_row_open(&row, bytes, size, err) < 0)
        return -1;
    for (int i = 0; i < row.head.count; i++)
        if (object_row_next(&row, &object, err) < 0 || draw(object.shape, row.head.size, err) < 0)
            return -1;
    return 0;
}

/* The stream must take all that Jansson does, and read a number alike. */
static void compare_with_jansson(const char *path, const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct json_stream json;
    double number;
    json_t *tree = json_loadb((const char *)data, size, JSON_DECODE_ANY, NULL);
    if (!tree || memchr(data, '\0', size)) {
        json_decref(tree);
        return;
    }
    require(json_stream_open(&json, path, &err) == 0);
    if (json_is_number(tree))
        require(json_stream_number(&json, &number, &err) == 0 && number == json_number_value(tree));
    else if (json_is_string(tree))
        require(json_stream_string(&json, &err) == 0 &&
                strcmp((const char *)json.text.data, json_string_value(tree)) == 0);
    else
        require(json_stream_skip(&json, &err) == 0);
    require(json_stream_finish(&json, &err) == 0);
    json_stream_close(&json);
    json_decref(tree);
}

/* Whatever a file's rows hold, the reader must take them. */
static int read_samples(const char *path, const struct dataset *base, struct prong_error *err)
{
    struct dataset_settings settings = {.path = "images", .annotations = path};
    struct coco_samples samples = {0};
    struct buffer ids = {0}, row = {0};
    int result = coco_samples_find(&samples, &settings, base, &ids, NULL, err);
    for (size_t i = 0; result == 0 && i < ids.size / sizeof(int64_t); i++)
        require(coco_samples_write_row(&samples, i, &row, err) == 0 &&
                read_row(row.data, row.size, err) == 0);
    coco_samples_free(&samples);
    buffer_free(&ids);
    buffer_free(&row);
    return result;
}

static int read_annotations(const uint8_t *data, size_t size, struct prong_error *err)
{
    static struct dataset base;
    static char path[PATH_MAX];
    static int fd;
    if (!*path) {
        struct catalog_builder names = {0};
        fd = memfd_create("annotations", 0);
        require(path_format(path, err, "/proc/self/fd/%d", fd) == 0 &&
                catalog_add_sample(&names, "a.jpg", NO_LABEL, err) == 0 &&
                catalog_add_sample(&names, "x/b.jpg", NO_LABEL, err) == 0 &&
                catalog_add_sample(&names, "y/b.jpg", NO_LABEL, err) == 0 &&
                catalog_finish(&names, &base.description, err) == 0 &&
                catalog_open(&base.catalog, base.description.data, base.description.size, err) ==
                    0);
        catalog_builder_free(&names);
    }
    require(ftruncate(fd, 0) == 0 && file_write_at(fd, path, data, size, 0, err) == 0);
    if (size < SHORT_JSON)
        compare_with_jansson(path, data, size);
    return read_samples(path, &base, err);
}

/* With this for a hash, the fuzzer can get past the checksums. */
static uint64_t no_hash(const void *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    return 0;
}

static int read_mask(const uint8_t *data, size_t size, struct prong_error *err)
{
    static struct mask_record_scratch scratch;
    static struct buffer encoded;
    int width = 1 + data[0], height = 1 + data[1];
    struct region region = {.left = data[2] % width, .top = data[3] % height};
    region.width = 1 + data[4] % (width - region.left);
    region.height = 1 + data[5] % (height - region.top);
    struct record record = {.entry = {.size = (uint32_t)(size - MASK_SETTINGS),
                                      .width = (uint32_t)width,
                                      .height = (uint32_t)height},
                            .path = "part",
                            .memory = data + MASK_SETTINGS};
    size_t bytes = (size_t)region.width * (size_t)region.height * sizeof(uint16_t);
    uint16_t *values = malloc(bytes), *again = malloc(bytes);
    require(values && again);
    int result = mask_record_decode(&record, region, &(struct kernels){.hash = no_hash}, &scratch,
                                    values, err);
    if (result == 0) {
        struct extent extent = {region.width, region.height};
        require(mask_record_encode(values, extent, &encoded, &record.entry, err) == 0);
        record.memory = encoded.data;
        require(mask_record_decode(&record, (struct region){0, 0, extent.width, extent.height},
                                   &(struct kernels){.hash = hash_bytes}, &scratch, again,
                                   err) == 0);
        require(memcmp(values, again, bytes) == 0);
    }
    free(values);
    free(again);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    if (size == 0 || (*data == 'm' && size <= MASK_SETTINGS))
        return 0;
    int result = *data == 'm'   ? read_mask(data + 1, size - 1, &err)
                 : *data == 'r' ? read_row(data + 1, size - 1, &err)
                                : read_annotations(data + 1, size - 1, &err);
    if (result < 0)
        require_message(&err);
    return 0;
}
