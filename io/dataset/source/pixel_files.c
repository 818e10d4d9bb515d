#include "io/dataset/source/pixel_files.h"

#include "io/dataset/source/byte_file.h"
#include "io/dataset/source/class_list.h"
#include "io/decode/decoder.h"
#include "src/base/bulk.h"
#include "src/base/files.h"
#include "src/base/stop.h"

#include <string.h>

struct pixel_file {
    struct scan_builder *builder;
    const char *name;
    uint32_t number;
    char path[PATH_MAX];
    struct byte_file bytes;
};

static int open_file(struct pixel_file *file, const struct file_set *files, size_t number,
                     struct scan_builder *builder, struct prong_error *err)
{
    *file = (struct pixel_file){
        .builder = builder, .name = names_at(&files->names, number), .number = (uint32_t)number};
    if (file_set_path(files, number, file->path, err) < 0 ||
        byte_file_open(&file->bytes, file->path, err) < 0)
        return -1;
    struct scan_input input = scan_input_of(&file->bytes.status);
    if (scan_probe_file(file->bytes.fd, file->path, input.size, &input.content, err) < 0)
        return -1;
    return scan_add_input(builder, file->name, input, err);
}

/* `pixels` is read only if the file is compressed. */
static int add_image(struct pixel_file *file, uint64_t index, struct sample_location location,
                     const uint8_t *pixels, int64_t label, struct prong_error *err)
{
    struct buffer *inline_pixels = &file->builder->section[SCAN_INLINE_PIXELS];
    location.file = file->number;
    if (file->bytes.is_compressed) {
        location = (struct sample_location){
            .offset = inline_pixels->size, .size = location.size, .file = LOCATION_INLINE};
        if (bulk_append(inline_pixels, pixels, location.size, err) < 0)
            return -1;
    }
    if (stop_check(err) < 0)
        return -1;
    char part[24];
    snprintf(part, sizeof part, "%llu", (unsigned long long)index);
    return scan_add_part(file->builder, file->name, part, location, label, err);
}

/* A record of CIFAR is its labels, a byte each, and then its planes. */
struct cifar_labels {
    const char *field, *description;
    unsigned count, chosen;
    int classes;
    const char *names_file;
};

static const struct cifar_labels cifar10 = {.description = "the records",
                                            .count = 1,
                                            .chosen = 0,
                                            .classes = 10,
                                            .names_file = "batches.meta.txt"};
static const struct cifar_labels cifar100_fine = {.field = "fine",
                                                  .description = "the records' fine classes",
                                                  .count = 2,
                                                  .chosen = 1,
                                                  .classes = 100,
                                                  .names_file = "fine_label_names.txt"};
static const struct cifar_labels cifar100_coarse = {.field = "coarse",
                                                    .description = "the records' coarse classes",
                                                    .count = 2,
                                                    .chosen = 0,
                                                    .classes = 20,
                                                    .names_file = "coarse_label_names.txt"};

static int read_cifar(struct pixel_file *file, const struct cifar_labels *labels, bool wants_labels,
                      struct prong_error *err)
{
    uint8_t record[2 + CIFAR_PIXEL_BYTES];
    unsigned size = labels->count + CIFAR_PIXEL_BYTES;
    for (uint64_t index = 0;; index++) {
        int got = byte_file_read(&file->bytes, record, size, err);
        if (got < 0 || (got == 0 && index > 0))
            return got;
        if ((unsigned)got < size)
            return fail_with(err, "%s ends within record %llu, of %u bytes; copy it again",
                             file->path, (unsigned long long)index, size);
        int label = record[labels->chosen];
        if (label >= labels->classes)
            return fail_with(
                err,
                "%s: record %llu has label %d, and there are %d classes; check the file "
                "and dataset.format",
                file->path, (unsigned long long)index, label, labels->classes);
        struct sample_location location = {.offset = index * size + labels->count,
                                           .size = CIFAR_PIXEL_BYTES};
        if (add_image(file, index, location, record + labels->count,
                      wants_labels ? label : NO_LABEL, err) < 0)
            return -1;
    }
}

/* The download has the names of the classes beside the batches. */
static int name_cifar_classes(const struct file_set *files, const struct cifar_labels *labels,
                              struct scan_builder *builder, struct prong_error *err)
{
    char path[PATH_MAX];
    if (path_format(path, err, "%s/%s", files->folder, labels->names_file) < 0)
        return -1;
    if (!path_exists(path))
        return 0;
    struct name_set classes = {0};
    int result = class_list_read_file(&classes, path, err);
    if (result == 0 && names_count(&classes.names) != (size_t)labels->classes)
        result = fail_with(err, "%s must name %d classes, not %zu; fix it or remove it", path,
                           labels->classes, names_count(&classes.names));
    for (size_t i = 0; result == 0 && i < names_count(&classes.names); i++)
        result = catalog_add_class(&builder->catalog, names_at(&classes.names, i), err);
    name_set_free(&classes);
    return result;
}

int cifar_scan(const struct file_set *files, enum dataset_format format,
               const struct dataset_settings *settings, struct scan_builder *builder,
               struct prong_error *err)
{
    const char *field = settings->label_field;
    const struct cifar_labels *labels = format == FORMAT_CIFAR10 ? &cifar10 : &cifar100_fine;
    if (field && format == FORMAT_CIFAR100 && strcasecmp(field, cifar100_coarse.field) == 0)
        labels = &cifar100_coarse;
    if (field && (!labels->field || strcasecmp(field, labels->field) != 0))
        return fail_with(err,
                         "dataset.label_field cannot be '%s'; CIFAR-100 has fine and coarse "
                         "labels, and CIFAR-10 no choice",
                         field);
    builder->header = (struct scan_header){.kind = SCAN_RGB_PIXELS,
                                           .folders_up = files->folders_up,
                                           .width = CIFAR_SIDE,
                                           .height = CIFAR_SIDE};
    label_origin_set(&builder->header.labels, labels->field, "%s", labels->description);
    bool wants_labels = settings->labels != LABELS_NONE;
    int result = 0;
    for (size_t i = 0; result == 0 && i < names_count(&files->names); i++) {
        struct pixel_file file;
        result = open_file(&file, files, i, builder, err);
        if (result == 0)
            result = read_cifar(&file, labels, wants_labels, err);
        byte_file_close(&file.bytes);
    }
    return result == 0 && wants_labels ? name_cifar_classes(files, labels, builder, err) : result;
}

/* IDX is two zeros, a type, the number of dimensions, their big-endian sizes, and the values. */
enum { IDX_WORD = 4, IDX_UNSIGNED_BYTES = 8, IDX_IMAGE_DIMENSIONS = 3 };

static int read_exactly(struct byte_file *file, void *bytes, unsigned size, struct prong_error *err)
{
    int got = byte_file_read(file, bytes, size, err);
    if (got < 0)
        return -1;
    return (unsigned)got == size ? 0 : fail_with(err, "%s is cut short; copy it again", file->path);
}

static int read_idx_header(struct byte_file *file, uint32_t *sizes, uint8_t dimensions,
                           struct prong_error *err)
{
    uint8_t word[IDX_WORD];
    if (read_exactly(file, word, sizeof word, err) < 0)
        return -1;
    if (memcmp(word, (uint8_t[]){0, 0, IDX_UNSIGNED_BYTES, dimensions}, sizeof word) != 0)
        return fail_with(err, "%s is not an IDX file of %s, a byte each; name one such as train-%s",
                         file->path, dimensions == 1 ? "labels" : "grey pixels",
                         dimensions == 1 ? "labels-idx1-ubyte" : "images-idx3-ubyte");
    for (int d = 0; d < dimensions; d++) {
        if (read_exactly(file, word, sizeof word, err) < 0)
            return -1;
        sizes[d] = (uint32_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return 0;
}

static void replace_last(char *name, const char *word, const char *by)
{
    char *last = NULL;
    for (char *at = name; (at = strstr(at, word)); at++)
        last = at;
    for (size_t i = 0; last && by[i]; i++)
        last[i] = by[i];
}

/* train-images-idx3-ubyte has train-labels-idx1-ubyte, and either may be gzipped. */
static int find_idx_labels(char *path, const struct pixel_file *images, struct prong_error *err)
{
    size_t stem = strlen(images->path) - (name_ends_with(images->path, ".gz") ? strlen(".gz") : 0);
    for (int attempt = 0; attempt < 2; attempt++) {
        if (path_format(path, err, "%.*s%s", (int)stem, images->path, attempt ? ".gz" : "") < 0)
            return -1;
        replace_last(strrchr(path, '/'), "images", "labels");
        replace_last(strrchr(path, '/'), "idx3", "idx1");
        if (strncmp(path, images->path, stem) != 0 && path_exists(path))
            return 0;
    }
    return fail_with(err,
                     "%s has no file of labels beside it; set dataset.label_field to that file, or "
                     "dataset.labels to none",
                     images->path);
}

/* For a gzipped file, this is also what checks its checksum. */
static int check_end(struct byte_file *file, struct prong_error *err)
{
    uint8_t more;
    int got = byte_file_read(file, &more, 1, err);
    return got <= 0
               ? got
               : fail_with(err, "%s is longer than its header says; copy it again", file->path);
}

static int read_idx_images(struct pixel_file *file, struct byte_file *labels, uint32_t count,
                           struct prong_error *err)
{
    const struct scan_header *header = &file->builder->header;
    const uint64_t start = (uint64_t)IDX_WORD * (1 + IDX_IMAGE_DIMENSIONS);
    uint32_t size = header->width * header->height;
    uint64_t expected_bytes = start + (uint64_t)count * size;
    bool is_compressed = file->bytes.is_compressed;
    if (!is_compressed && expected_bytes != (uint64_t)file->bytes.status.st_size)
        return fail_with(err, "%s has %lld bytes, and its header says %llu; copy it again",
                         file->path, (long long)file->bytes.status.st_size,
                         (unsigned long long)expected_bytes);
    struct buffer pixels = {0};
    int result = is_compressed ? buffer_reserve(&pixels, size, err) : 0;
    for (uint64_t index = 0; result == 0 && index < count; index++) {
        uint8_t label = 0;
        if ((labels && read_exactly(labels, &label, 1, err) < 0) ||
            (is_compressed && read_exactly(&file->bytes, pixels.data, size, err) < 0) ||
            add_image(file, index,
                      (struct sample_location){.offset = start + index * size, .size = size},
                      pixels.data, labels ? label : NO_LABEL, err) < 0)
            result = -1;
    }
    buffer_free(&pixels);
    if (result < 0 || (is_compressed && check_end(&file->bytes, err) < 0))
        return -1;
    return labels ? check_end(labels, err) : 0;
}

static int read_idx(struct pixel_file *file, const struct dataset_settings *settings,
                    struct prong_error *err)
{
    struct scan_header *header = &file->builder->header;
    uint32_t sizes[IDX_IMAGE_DIMENSIONS], label_count;
    if (read_idx_header(&file->bytes, sizes, IDX_IMAGE_DIMENSIONS, err) < 0)
        return -1;
    uint64_t pixels = (uint64_t)sizes[1] * sizes[2];
    if (sizes[0] == 0 || pixels == 0 || pixels > IMAGE_MAX_PIXELS)
        return fail_with(err, "%s is damaged: it cannot hold %u images of %u x %u pixels",
                         file->path, sizes[0], sizes[2], sizes[1]);
    if (file->number > 0 && (header->height != sizes[1] || header->width != sizes[2]))
        return fail_with(err,
                         "the images of %s differ in size from the first file's; name one file",
                         file->path);
    header->height = sizes[1];
    header->width = sizes[2];
    if (settings->labels == LABELS_NONE)
        return read_idx_images(file, NULL, sizes[0], err);
    char path[PATH_MAX];
    struct byte_file labels = {0};
    int result = settings->label_field ? path_format(path, err, "%s", settings->label_field)
                                       : find_idx_labels(path, file, err);
    if (result < 0 || byte_file_open(&labels, path, err) < 0 ||
        read_idx_header(&labels, &label_count, 1, err) < 0)
        result = -1;
    else if (label_count != sizes[0])
        result = fail_with(err, "%s has %u labels, and %s has %u images; they are not a pair", path,
                           label_count, file->path, sizes[0]);
    else
        result = read_idx_images(file, &labels, sizes[0], err);
    if (result == 0)
        label_origin_set(&header->labels, path, "%s", path);
    byte_file_close(&labels);
    return result;
}

int idx_scan(const struct file_set *files, const struct dataset_settings *settings,
             struct scan_builder *builder, struct prong_error *err)
{
    if (settings->label_field && names_count(&files->names) > 1)
        return fail_with(err, "dataset.label_field holds the labels of one file, and %s names %zu",
                         settings->path, names_count(&files->names));
    builder->header =
        (struct scan_header){.kind = SCAN_GREY_PIXELS, .folders_up = files->folders_up};
    int result = 0;
    for (size_t i = 0; result == 0 && i < names_count(&files->names); i++) {
        struct pixel_file file;
        result = open_file(&file, files, i, builder, err);
        if (result == 0)
            result = read_idx(&file, settings, err);
        byte_file_close(&file.bytes);
    }
    return result;
}
