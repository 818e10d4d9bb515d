#include "io/dataset/target_reader.h"

#include <string.h>

enum target { TARGET_BOXES, TARGET_KEYPOINTS, TARGET_INSTANCE_MASKS, TARGET_MASKS, TARGET_COUNT };

static const char *const target_names[] = {"boxes", "keypoints", "instance_masks", "masks", NULL};

/* Joined packs may differ in these, and then the dataset has only what all its samples have. */
static int find_object_kinds(const struct dataset *dataset, const struct sample_field *field,
                             struct target_kinds *kinds, bool *differ, struct prong_error *err)
{
    for (int64_t id = 0; id < dataset->catalog.count; id++) {
        struct object_row row;
        size_t size;
        const void *bytes = field_row(field, id, &size);
        if (object_row_open(&row, bytes, size, err) < 0)
            return fail_in(err, "%s", catalog_name(&dataset->catalog, id));
        if (id == 0) {
            kinds->instance_masks = row.head.has_shapes;
            kinds->keypoint_count = row.head.keypoint_count;
        }
        *differ |= kinds->instance_masks != row.head.has_shapes ||
                   kinds->keypoint_count != row.head.keypoint_count;
        kinds->instance_masks &= row.head.has_shapes;
        if (kinds->keypoint_count != row.head.keypoint_count)
            kinds->keypoint_count = 0;
    }
    return 0;
}

/* A pack knows its images' sizes, so a wrong one need not stop a job that is well under way. */
static int check_packed_sizes(const struct dataset *dataset, const struct sample_field *field,
                              struct prong_error *err)
{
    for (int64_t id = 0; id < dataset->catalog.count; id++) {
        int64_t stored_id = id;
        const struct pack *pack = dataset_stored(dataset, &stored_id)->pack;
        const struct pack_entry *entry = pack ? pack_entry_of(pack, stored_id) : NULL;
        if (!entry || entry->kind == RECORD_BAD)
            continue;
        struct extent image = packed_image_size(entry, dataset->settings.exif_orientation);
        struct object_row row;
        size_t size;
        const void *bytes = field_row(field, id, &size);
        if (object_row_open(&row, bytes, size, err) < 0 ||
            objects_check_size(dataset, row.head.size, image, err) < 0)
            return fail_in(err, "%s", catalog_name(&dataset->catalog, id));
    }
    return 0;
}

static int keep_wanted(const struct node *list, struct target_kinds *kinds, struct prong_error *err)
{
    static const struct field choice = {.type = FIELD_CHOICE, .choices = target_names};
    const bool has[TARGET_COUNT] = {kinds->boxes, kinds->keypoint_count > 0, kinds->instance_masks,
                                    kinds->mask};
    bool wants[TARGET_COUNT] = {false};
    for (const struct node *item = list->kind == NODE_LIST ? list->first : list; item;
         item = item == list ? NULL : item->next) {
        enum target target = TARGET_BOXES;
        if (field_read(&choice, item, &target, err) < 0)
            return -1;
        if (!has[target])
            return fail_at(item, err, "the dataset has no %s; remove that, or check dataset.%s",
                           target_names[target], target == TARGET_MASKS ? "masks" : "annotations");
        wants[target] = true;
    }
    *kinds = (struct target_kinds){
        .boxes = wants[TARGET_BOXES] || wants[TARGET_KEYPOINTS] || wants[TARGET_INSTANCE_MASKS],
        .instance_masks = wants[TARGET_INSTANCE_MASKS],
        .mask = wants[TARGET_MASKS],
        .keypoint_count = wants[TARGET_KEYPOINTS] ? kinds->keypoint_count : 0};
    return 0;
}

static int check_keys(const struct dataset_settings *settings, const struct sample_field *objects,
                      const struct sample_field *masks, struct prong_error *err)
{
    if (settings->crowds && !objects)
        return fail_with(err,
                         "%s has no objects, so dataset.crowds does not apply; remove it, or "
                         "set dataset.annotations",
                         settings->path);
    if (!settings->empty_images || settings->annotations || settings->masks)
        return 0;
    if (!objects && !masks)
        return fail_with(err,
                         "%s has no targets, so dataset.empty_images does not apply; remove "
                         "it, or set dataset.annotations",
                         settings->path);
    bool were_dropped = strcmp((objects ? objects : masks)->source, EMPTY_IMAGES_DROPPED) == 0;
    if (were_dropped == (settings->empty_images == CHOICE_DROP))
        return 0;
    return fail_with(err,
                     "the pack %s was made with dataset.empty_images: %s; remove that key, or "
                     "make a new pack with it",
                     settings->path, were_dropped ? EMPTY_IMAGES_DROPPED : EMPTY_IMAGES_KEPT);
}

int dataset_target_kinds(const struct dataset *dataset, struct target_kinds *kinds,
                         struct prong_error *err)
{
    const struct dataset_settings *settings = &dataset->settings;
    const struct sample_field *objects = field_table_find(&dataset->catalog.fields, OBJECTS_FIELD);
    const struct sample_field *masks = field_table_find(&dataset->catalog.fields, MASK_FIELD);
    bool differ = false;
    *kinds = (struct target_kinds){.boxes = objects != NULL,
                                   .mask = masks || dataset->arrays.role[ROLE_MASK].is_present};
    if (check_keys(settings, objects, masks, err) < 0 ||
        (objects && find_object_kinds(dataset, objects, kinds, &differ, err) < 0) ||
        (settings->targets && keep_wanted(settings->targets, kinds, err) < 0))
        return -1;
    if (differ && !settings->targets)
        return fail_with(err, "the parts of the dataset differ in their keypoints or instance "
                              "masks; set dataset.targets to those that all have");
    if (objects && kinds->boxes && check_packed_sizes(dataset, objects, err) < 0)
        return -1;
    return kinds->mask && masks ? masks_check_present(dataset, err) : 0;
}
