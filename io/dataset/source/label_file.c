#include "io/dataset/source/label_file.h"

#include "io/dataset/source/labeler.h"
#include "io/dataset/source/text_file.h"
#include "src/base/files.h"
#include "src/base/npy_header.h"
#include "src/base/stop.h"

#include <math.h>
#include <string.h>

enum { MAX_NPY_BYTES = 1 << 30 };

/* Returns how many lines there are before any blank ones at the end, or -1. */
static int64_t read_lines(struct text_file *file, struct labeler *labeler,
                          const struct catalog *catalog, struct prong_error *err)
{
    int64_t *labels = (int64_t *)catalog->labels, count = 0;
    int more;
    for (char *line; (more = text_file_next(file, &line, err)) > 0;) {
        line = text_trim(line);
        if (stop_check(err) < 0)
            return -1;
        if (!*line)
            continue;
        int result = 0;
        if (++count != file->line)
            result = fail_with(err, "the line above is blank; give each sample a label");
        else if (text_mentions_image(line))
            result = fail_with(err, "it names an image, so this is a list; set dataset.path to it, "
                                    "and dataset.root to the images' folder");
        else if (count == 1 && label_is_heading(line) && strcasecmp(line, "y") != 0)
            result = fail_with(err, "'%s' looks like a heading; remove it", line);
        else if (count <= catalog->count)
            result = labeler_read(labeler, line, &labels[count - 1], err);
        if (result < 0)
            return fail_in(err, "%s:%lld", file->bytes.path, (long long)file->line);
    }
    return more < 0 ? -1 : count;
}

static int64_t read_text(const char *path, struct labeler *labeler, const struct catalog *catalog,
                         struct prong_error *err)
{
    struct text_file file;
    int64_t count =
        text_file_open(&file, path, err) < 0 ? -1 : read_lines(&file, labeler, catalog, err);
    text_file_close(&file);
    return count;
}

/* Each value goes by its digits, so that dataset.labels means what it does for text. */
static int64_t read_values(const struct buffer *file, struct labeler *labeler,
                           const struct catalog *catalog, struct prong_error *err)
{
    struct npy_header header;
    char text[128];
    if (npy_header_parse(file->data, file->size, file->size, &header, err) < 0)
        return -1;
    if (!header.dimensions || (size_t)header.shape[0] != header.count)
        return fail_with(err,
                         "it has the shape %s, and a label is one number; save the class of each "
                         "image, as argmax(1) gives it, or write a list and use dataset.fields",
                         sizes_text(header.shape, header.dimensions, text, sizeof text));
    size_t bytes = (size_t)element_bytes(header.format.type);
    for (size_t id = 0; id < MIN(header.count, (size_t)catalog->count); id++) {
        const uint8_t *stored = file->data + header.offset + id * bytes;
        double value = element_value(stored, header.format);
        if (!(fabs(value) < 0x1p53) || value != floor(value))
            return fail_with(err,
                             "its value at index %zu is %g, which is no class; for such targets, "
                             "write a list and use dataset.fields",
                             id, value);
        snprintf(text, sizeof text, "%lld", (long long)value);
        if (labeler_read(labeler, text, (int64_t *)catalog->labels + id, err) < 0)
            return -1;
    }
    return (int64_t)header.count;
}

static int64_t read_npy(const char *path, struct labeler *labeler, const struct catalog *catalog,
                        struct prong_error *err)
{
    struct buffer file = {0};
    int64_t count = file_read(path, MAX_NPY_BYTES, &file, err);
    if (count == 0 && (count = read_values(&file, labeler, catalog, err)) < 0)
        error_add_context(err, "%s", path);
    buffer_free(&file);
    return count;
}

static bool is_binary_table(const char *path)
{
    static const char *const endings[] = {".npz",    ".mat",     ".pt",   ".pth", ".pkl",
                                          ".pickle", ".parquet", ".xlsx", ".xls", NULL};
    const char *dot = strrchr(path, '.');
    return name_is_array(path) || (dot && name_is_among(dot, endings));
}

static void warn_about_order(const struct catalog *catalog, const char *path, const char *unit,
                             enum label_kind kind, const struct logger *log)
{
    for (int64_t id = 1; id < catalog->count; id++) {
        const char *before = catalog_name(catalog, id - 1), *name = catalog_name(catalog, id);
        if (!name_has_longer_number(before, name))
            continue;
        log_warning(log,
                    "the images are in the order of their names as text, so %s %lld of %s labels "
                    "%s and the next labels %s; if the labels go by the numbers, set dataset.path "
                    "to a list of names and labels, or else set dataset.labels to %s",
                    unit, (long long)id, path, before, name,
                    kind == LABELS_NAMES ? "names" : "numbers");
        return;
    }
}

static int set_classes(struct buffer *block, const struct catalog *catalog,
                       const struct labeler *labeler, struct prong_error *err)
{
    struct names sorted = {0};
    struct buffer text = {0};
    int result =
        labeler_sort(labeler, (int64_t *)catalog->labels, (size_t)catalog->count, &sorted, err);
    for (size_t i = 0; result == 0 && i < names_count(&sorted); i++)
        result = buffer_append(&text, names_at(&sorted, i), strlen(names_at(&sorted, i)) + 1, err);
    if (result == 0 && text.size)
        result = catalog_replace_classes(block, (size_t)(catalog->bytes - block->data),
                                         (const char *)text.data, text.size, err);
    names_free(&sorted);
    buffer_free(&text);
    return result;
}

int label_file_apply(const struct dataset_settings *settings, struct buffer *block,
                     const struct logger *log, struct prong_error *err)
{
    const char *path = settings->label_field;
    struct scan scan;
    if (scan_open(&scan, block->data, block->size, err) < 0)
        return -1;
    struct labeler labeler = labeler_of(settings);
    bool is_npy = name_ends_with(path, ".npy");
    if (!is_npy && is_binary_table(path))
        return fail_with(err,
                         "dataset.label_field: %s cannot label a folder of images; save its labels "
                         "with numpy.save, or as text with one on each line",
                         path);
    const char *unit = is_npy ? "value" : "line";
    int64_t count = (is_npy ? read_npy : read_text)(path, &labeler, &scan.catalog, err);
    int result = count < 0 ? -1 : 0;
    if (result == 0 && count != scan.catalog.count)
        result =
            fail_with(err,
                      "%s has %lld labels, and %s has %lld images; give dataset.label_field "
                      "one %s for each image, in the order of their names",
                      path, (long long)count, settings->path, (long long)scan.catalog.count, unit);
    if (result == 0) {
        struct label_origin *origin = &((struct scan_header *)block->data)->labels;
        label_origin_set(origin, path, "the %ss of %s", unit, path);
        origin->kind = (uint16_t)labeler.found;
        if (settings->labels == LABELS_AUTO)
            warn_about_order(&scan.catalog, path, unit, labeler.found, log);
        result = set_classes(block, &scan.catalog, &labeler, err);
    }
    labeler_free(&labeler);
    return result;
}
