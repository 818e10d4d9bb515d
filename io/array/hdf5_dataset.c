#include "io/array/hdf5_dataset.h"

#include "io/array/hdf5_messages.h"
#include "src/base/text.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_GROUP_DEPTH = 16 };
enum { CLASS_STRING = 3, CLASS_VARYING = 9 };

struct attribute {
    struct hdf5_cursor type, value;
};

static bool parse_attribute(struct hdf5_cursor cursor, const char *name,
                            struct attribute *attribute)
{
    uint64_t unit = hdf5_number(&cursor, 1), flags = hdf5_number(&cursor, 1), sizes[3];
    bool has_encoding = unit == 3;
    unit = unit == 1 ? 8 : 1; /* version 1 pads its parts */
    for (int i = 0; i < 3; i++)
        sizes[i] = hdf5_number(&cursor, 2);
    hdf5_take(&cursor, has_encoding);
    struct bytes stored_name = hdf5_take(&cursor, ROUND_UP(sizes[0], unit));
    attribute->type =
        (struct hdf5_cursor){cursor.file, hdf5_take(&cursor, ROUND_UP(sizes[1], unit)), false};
    hdf5_take(&cursor, ROUND_UP(sizes[2], unit));
    attribute->value = cursor;
    return bytes_match_at(stored_name, 0,
                          (struct bytes){(const uint8_t *)name, strlen(name) + 1}) &&
           !(flags & 1) /* a shared type */;
}

/* Returns 1, with cursors that last until the next load, or 0 if there is none. */
static int find_attribute(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                          const char *name, struct attribute *attribute, struct prong_error *err)
{
    struct hdf5_object object = {0};
    const struct hdf5_message *message = NULL;
    hdf5_begin_search(file);
    int found = hdf5_object_read(file, dataset->header, &object, err) < 0
                    ? -1
                    : hdf5_object_add_dense(file, &object, HDF5_ATTRIBUTE, err);
    while (!found && (message = hdf5_next_message(&object, HDF5_ATTRIBUTE, message))) {
        struct hdf5_cursor cursor;
        if (!message->is_shared)
            found = hdf5_load(file, message->range, NULL, &cursor, err) < 0
                        ? -1
                        : parse_attribute(cursor, name, attribute);
    }
    hdf5_object_free(&object);
    return found;
}

/* Classic NetCDF has no unsigned types, so files with roots in it say `_Unsigned = "true"`. */
static int apply_unsigned(struct hdf5_file *file, struct hdf5_dataset *dataset,
                          struct prong_error *err)
{
    struct attribute attribute = {0};
    int found = element_is_signed(dataset->format.type)
                    ? find_attribute(file, dataset, "_Unsigned", &attribute, err)
                    : 0;
    if (found <= 0)
        return found;
    uint64_t class = hdf5_number(&attribute.type, 1) & 15;
    struct bytes text = attribute.value.rest;
    /* A text of varying length lies in another heap, but its length tells "true" from "false". */
    dataset->is_marked_unsigned = class == CLASS_VARYING
                                      ? hdf5_number(&attribute.value, 4) == strlen("true")
                                      : class == CLASS_STRING && (bytes_start_with(text, "true") ||
                                                                  bytes_start_with(text, "True"));
    dataset->format.type -= dataset->is_marked_unsigned;
    return 0;
}

int hdf5_dataset_find(struct hdf5_file *file, const char *name, struct hdf5_dataset *dataset,
                      struct prong_error *err)
{
    struct hdf5_object object = {0};
    uint64_t header;
    hdf5_begin_search(file);
    int found = hdf5_path_follow(file, name, &header, err);
    if (found > 0)
        found = hdf5_object_read(file, header, &object, err) < 0
                    ? -1
                    : hdf5_dataset_describe(file, &object, dataset, err);
    hdf5_object_free(&object);
    if (found <= 0)
        return found;
    dataset->header = header;
    if (dataset->refusal[0])
        return fail_with(err, "%s: the dataset '%s' %s", file->path, name, dataset->refusal);
    return apply_unsigned(file, dataset, err) < 0 ? -1 : 1;
}

int hdf5_dataset_open(struct hdf5_file *file, const char *name, struct hdf5_dataset *dataset,
                      struct prong_error *err)
{
    char list[1024];
    int found = hdf5_dataset_find(file, name, dataset, err);
    if (found == 0)
        return fail_with(err, "%s has no dataset '%s'; it has %s", file->path, name,
                         hdf5_datasets_text(file, list, sizeof list));
    return found < 0 ? -1 : 0;
}

struct dataset_walk {
    struct hdf5_file *file;
    hdf5_visitor *visit;
    void *context;
    char path[HDF5_PATH_BYTES];
    uint64_t groups[MAX_GROUP_DEPTH]; /* those on the path, to which a link may lead back */
    int depth;
};

static int visit_link(void *context, const struct hdf5_link *link, struct prong_error *err);

static int visit_object(struct dataset_walk *walk, uint64_t header, struct prong_error *err)
{
    struct hdf5_object object = {0};
    struct hdf5_dataset dataset;
    for (int i = 0; i < walk->depth; i++)
        if (walk->groups[i] == header)
            return 0;
    int result = hdf5_object_read(walk->file, header, &object, err) < 0
                     ? -1
                     : hdf5_dataset_describe(walk->file, &object, &dataset, err);
    if (result > 0) {
        dataset.header = header;
        result = walk->visit(walk->context, walk->path, &dataset, err);
    } else if (result == 0 && walk->depth < MAX_GROUP_DEPTH) {
        walk->groups[walk->depth++] = header;
        result = hdf5_links_visit(walk->file, &object, visit_link, walk, err);
        walk->depth--;
    }
    hdf5_object_free(&object);
    return result;
}

static int visit_link(void *context, const struct hdf5_link *link, struct prong_error *err)
{
    struct dataset_walk *walk = context;
    size_t length = strlen(walk->path);
    struct hdf5_dataset other = {.link = link->kind, .refusal = "is a link"};
    text_append(walk->path, sizeof walk->path, "%s%s", length ? "/" : "", link->name);
    int result = link->kind == HDF5_HARD_LINK ? visit_object(walk, link->address, err)
                                              : walk->visit(walk->context, walk->path, &other, err);
    walk->path[length] = '\0';
    return result;
}

int hdf5_datasets_visit(struct hdf5_file *file, hdf5_visitor *visit, void *context,
                        struct prong_error *err)
{
    struct dataset_walk walk = {.file = file, .visit = visit, .context = context};
    hdf5_begin_search(file);
    return visit_object(&walk, file->root, err);
}

const char *hdf5_dataset_text(const struct hdf5_dataset *dataset, char *text, size_t size)
{
    if (dataset->link != HDF5_HARD_LINK) {
        snprintf(text, size, "(%s link)",
                 dataset->link == HDF5_SOFT_LINK ? "a soft" : "an external");
        return text;
    }
    snprintf(text, size, "[");
    for (int axis = 0; axis < dataset->rank; axis++)
        text_append(text, size, "%s%" PRIu64, axis ? ", " : "", dataset->size[axis]);
    text_append(text, size, "] %s",
                dataset->other_type ? dataset->other_type : element_names[dataset->format.type]);
    return text;
}

struct list_text {
    char *text;
    size_t size;
};

static int add_to_list(void *context, const char *name, const struct hdf5_dataset *dataset,
                       struct prong_error *err)
{
    (void)err;
    static const char more[] = " and more";
    const struct list_text *list = context;
    char shape[128];
    hdf5_dataset_text(dataset, shape, sizeof shape);
    if (strlen(list->text) + strlen(name) + strlen(shape) + sizeof ", '' " + sizeof more >
        list->size) {
        text_append(list->text, list->size, "%s", more);
        return 1;
    }
    text_append(list->text, list->size, "%s'%s' %s", *list->text ? ", " : "", name, shape);
    return 0;
}

const char *hdf5_datasets_text(struct hdf5_file *file, char *text, size_t size)
{
    struct prong_error ignored;
    struct list_text list = {text, size};
    *text = '\0';
    if (hdf5_datasets_visit(file, add_to_list, &list, &ignored) < 0)
        text_append(text, size, "%sa damaged part", *text ? " and " : "");
    if (!*text)
        text_append(text, size, "no datasets");
    text_replace_controls(text);
    return text;
}

int hdf5_number_attribute(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                          const char *name, double *value, struct prong_error *err)
{
    struct attribute attribute = {0};
    struct element_format format;
    int found = find_attribute(file, dataset, name, &attribute, err);
    if (found <= 0)
        return found;
    if (hdf5_parse_type(attribute.type, &format))
        return 0;
    bool is_element = strcmp(name, "_FillValue") == 0 || strcmp(name, "missing_value") == 0;
    if (dataset->is_marked_unsigned && format.type == dataset->format.type + 1 && is_element)
        format.type = dataset->format.type;
    struct bytes element = hdf5_take(&attribute.value, (uint64_t)element_bytes(format.type));
    if (attribute.value.is_short)
        return 0;
    *value = element_value(element.data, format);
    return 1;
}

int hdf5_packing_read(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                      struct hdf5_packing *packing, struct prong_error *err)
{
    *packing = (struct hdf5_packing){.scale = 1};
    if (hdf5_number_attribute(file, dataset, "scale_factor", &packing->scale, err) < 0 ||
        hdf5_number_attribute(file, dataset, "add_offset", &packing->offset, err) < 0)
        return -1;
    if (!isnormal(packing->scale) || !isfinite(packing->offset))
        *packing = (struct hdf5_packing){.scale = 1};
    return 0;
}

int hdf5_packing_check(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                       struct hdf5_packing first, struct prong_error *err)
{
    struct hdf5_packing own;
    if (hdf5_packing_read(file, dataset, &own, err) < 0)
        return -1;
    if (own.scale == first.scale && own.offset == first.offset)
        return 0;
    return fail_with(err,
                     "%s has the scale_factor %.17g and the add_offset %.17g, but the first file "
                     "has %.17g and %.17g, so their stored numbers do not compare: unpack the "
                     "files to floats, for example with `ncpdq -U`",
                     file->path, own.scale, own.offset, first.scale, first.offset);
}
