#include "io/dataset/source/target_scan.h"

#include "io/dataset/arrays.h"
#include "io/dataset/source/coco_samples.h"
#include "io/dataset/source/mask_folder.h"
#include "io/dataset/target_reader.h"
#include "src/base/bulk.h"
#include "src/base/files.h"

#include <string.h>

struct target_scan {
    const struct dataset_settings *settings;
    const struct dataset *base;
    struct catalog_builder *out;

    struct coco_samples coco;
    bool has_mask_folder;
    struct mask_folder masks;

    /* Indices in `out`, or -1. */
    int copied_field[MAX_SAMPLE_FIELDS];
    int objects_field, mask_field;
    struct buffer row;
};

static int check_keys(const struct dataset_settings *settings, struct prong_error *err)
{
    const char *key = settings->label_field ? "label_field" : settings->classes ? "classes" : NULL;
    if (settings->labels == LABELS_NUMBERS || settings->labels == LABELS_NAMES)
        key = "labels";
    if (settings->annotations && key)
        return fail_with(err,
                         "with dataset.annotations, objects have the labels and their "
                         "categories are the classes; remove dataset.%s, and use "
                         "dataset.fields for a label of the whole image",
                         key);
    return 0;
}

/* Otherwise dataset.masks names a member of shards, which their scan has found, or which a pack
 * was made with. */
static int find_mask_folder(struct target_scan *scan, struct prong_error *err)
{
    const char *path = scan->settings->masks;
    const struct sample_field *own = field_table_find(&scan->base->catalog.fields, MASK_FIELD);
    struct stat status;
    if (dataset_arrays(scan->base))
        return scan->base->arrays.role[ROLE_MASK].is_present
                   ? 0
                   : fail_with(err,
                               "the pack %s has no masks; make a new one with dataset.masks set",
                               scan->base->path);
    scan->has_mask_folder = path && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!path || scan->has_mask_folder ||
        (own && own->type == VALUES_BYTES && strcasecmp(own->source, path + (*path == '.')) == 0))
        return 0;
    return fail_with(err, "dataset.masks: %s is not a folder; %s", path,
                     own ? "remove the key to use the pack's own masks"
                     : strchr(path, '*')
                         ? "a pattern is only for arrays, so name the folder, and set "
                           "dataset.mask_suffix to the end of the names"
                         : "name a folder of PNG files, or for tar shards a member's ending");
}

static int declare_fields(struct target_scan *scan, struct prong_error *err)
{
    const struct dataset_settings *settings = scan->settings;
    const struct field_table *table = &scan->base->catalog.fields;
    struct field_builder *fields = &scan->out->fields;
    for (int f = 0; f < table->count; f++) {
        const struct sample_field *field = &table->field[f];
        bool is_replaced = (settings->annotations && strcmp(field->name, OBJECTS_FIELD) == 0) ||
                           (scan->has_mask_folder && strcmp(field->name, MASK_FIELD) == 0);
        scan->copied_field[f] =
            is_replaced
                ? -1
                : field_builder_declare(fields, field->name, field->source, field->type, err);
        if (!is_replaced && scan->copied_field[f] < 0)
            return -1;
    }
    if (settings->annotations)
        scan->objects_field = field_builder_declare(
            fields, OBJECTS_FIELD,
            settings->empty_images == CHOICE_KEEP ? EMPTY_IMAGES_KEPT : EMPTY_IMAGES_DROPPED,
            VALUES_BYTES, err);
    if (scan->objects_field >= 0 && scan->has_mask_folder)
        scan->mask_field = field_builder_declare(
            fields, MASK_FIELD,
            settings->empty_images == CHOICE_DROP ? EMPTY_IMAGES_DROPPED : EMPTY_IMAGES_KEPT,
            VALUES_TEXT, err);
    return scan->objects_field < 0 || scan->mask_field < 0 ? -1 : 0;
}

static int add_classes(struct target_scan *scan, struct prong_error *err)
{
    const struct catalog *catalog = &scan->base->catalog;
    if (scan->settings->annotations)
        return coco_samples_add_classes(&scan->coco, scan->out, err);
    for (int64_t label = 0; label < catalog->class_count; label++)
        if (catalog_add_class(scan->out, catalog_class(catalog, label), err) < 0)
            return -1;
    return 0;
}

static int add_bytes(struct field_builder *fields, int field, const void *bytes, size_t size,
                     struct prong_error *err)
{
    return field_builder_add(
        fields, field, (struct field_value){.kind = VALUE_TEXT, .text = bytes, .size = size}, err);
}

/* `index` counts the annotation file's samples, if there is one. */
static int add_sample(struct target_scan *scan, size_t index, int64_t id, const char *mask,
                      struct prong_error *err)
{
    const struct catalog *catalog = &scan->base->catalog;
    struct field_builder *fields = &scan->out->fields;
    bool has_objects = scan->settings->annotations;
    for (int f = 0; f < catalog->fields.count; f++)
        if (scan->copied_field[f] >= 0 &&
            field_builder_add_row(fields, scan->copied_field[f], &catalog->fields.field[f], id,
                                  err) < 0)
            return -1;
    if (has_objects &&
        (coco_samples_write_row(&scan->coco, index, &scan->row, err) < 0 ||
         add_bytes(fields, scan->objects_field, scan->row.data, scan->row.size, err) < 0))
        return -1;
    if (mask && add_bytes(fields, scan->mask_field, mask, strlen(mask), err) < 0)
        return -1;
    return catalog_add_sample(scan->out, catalog_name(catalog, id),
                              has_objects ? NO_LABEL : catalog->labels[id], err);
}

static int add_samples(struct target_scan *scan, struct buffer *ids, const struct logger *log,
                       struct prong_error *err)
{
    const struct dataset_settings *settings = scan->settings;
    size_t count = ids->size / sizeof(int64_t), kept = 0, unmasked = 0;
    int64_t *id = (int64_t *)ids->data;
    for (size_t i = 0; i < count; i++) {
        const char *mask = scan->has_mask_folder ? mask_folder_name(&scan->masks, i) : NULL;
        if (scan->has_mask_folder && !mask)
            continue;
        if (mask && !*mask && settings->empty_images == CHOICE_DROP) {
            unmasked++;
            continue;
        }
        if (add_sample(scan, i, id[i], mask, err) < 0)
            return -1;
        id[kept++] = id[i];
    }
    ids->size = kept * sizeof(int64_t);
    if (unmasked)
        log_info(log, "images with no mask in %s are left out: %zu", settings->masks, unmasked);
    return kept ? 0
                : fail_with(err,
                            "no image of %s has a mask in %s; give each PNG its image's stem, or "
                            "check dataset.mask_suffix and dataset.image_suffix",
                            settings->path, settings->masks);
}

static int choose_samples(struct target_scan *scan, struct buffer *ids, const struct logger *log,
                          struct prong_error *err)
{
    if (scan->settings->annotations)
        return coco_samples_find(&scan->coco, scan->settings, scan->base, ids, log, err) < 0
                   ? fail_in(err, "dataset.annotations")
                   : 0;
    for (int64_t id = 0; id < scan->base->catalog.count; id++)
        if (bulk_append(ids, &id, sizeof id, err) < 0)
            return -1;
    return 0;
}

static int apply(struct target_scan *scan, struct buffer *ids, const struct logger *log,
                 struct prong_error *err)
{
    if (check_keys(scan->settings, err) < 0 || find_mask_folder(scan, err) < 0 ||
        choose_samples(scan, ids, log, err) < 0)
        return -1;
    if (!scan->has_mask_folder && dataset_suffix_key(scan->settings))
        return fail_with(
            err, "dataset.%s only pairs 8-bit images with a folder of PNG files; remove it%s",
            dataset_suffix_key(scan->settings),
            dataset_arrays(scan->base)
                ? ", and write dataset.masks as a pattern, such as masks/*_mask.png"
                : "");
    if (scan->has_mask_folder &&
        mask_folder_match(&scan->masks, scan->settings, scan->base, ids, err) < 0)
        return -1;
    if (declare_fields(scan, err) < 0 || add_classes(scan, err) < 0)
        return -1;
    return add_samples(scan, ids, log, err);
}

int target_scan_apply(const struct dataset_settings *settings, const struct dataset *base,
                      struct buffer *ids, struct catalog_builder *out, const struct logger *log,
                      struct prong_error *err)
{
    struct target_scan scan = {.settings = settings, .base = base, .out = out};
    int result = apply(&scan, ids, log, err);
    coco_samples_free(&scan.coco);
    mask_folder_free(&scan.masks);
    buffer_free(&scan.row);
    return result;
}
