#include "io/dataset/source/coco_samples.h"

#include "io/dataset/source/name_index.h"
#include "src/base/bulk.h"
#include "src/base/stop.h"

#include <stdlib.h>
#include <string.h>

enum {
    MIN_VISIBLE_KEYPOINTS = 10, /* of an image that is not empty, in the reference */
    MAX_NAMED_CATEGORY = 1 << 20,
    /* Tools round boxes, and some count pixels from 1. */
    HARMLESS_OVERHANG = 1,
};

/* How many objects have one flaw, and the first of them. */
struct finding {
    size_t count;
    const struct coco_image *image;
    const struct coco_object *object;
};

struct survey {
    const struct coco_file *file;
    const struct dataset_settings *settings;
    size_t objects, crowds, empty_boxes, empty_images;
    struct finding outside, shapeless, orphans, unnamed;
    struct buffer category_ids; /* of int32_t, sorted */
};

static void note(struct finding *finding, const struct coco_image *image,
                 const struct coco_object *object)
{
    if (finding->count++ == 0)
        *finding = (struct finding){.count = 1, .image = image, .object = object};
}

static const char *name_of(const struct coco_file *file, const struct coco_image *image)
{
    return names_at(&file->names, image->name);
}

static size_t index_of(const struct coco_file *file, const struct coco_object *object)
{
    return (size_t)(object - coco_object_at(file, 0));
}

static size_t sample_count(const struct coco_samples *samples)
{
    return samples->images.size / sizeof(size_t);
}

static const struct coco_image *image_of(const struct coco_samples *samples, size_t sample)
{
    return coco_image_at(&samples->file, ((const size_t *)samples->images.data)[sample]);
}

/* In float32, as the reference computes it. Returns false if nothing is left. */
static bool clamp_box(const struct coco_object *object, struct extent size, float box[4])
{
    for (int axis = 0; axis < 2; axis++) {
        float start = (float)object->bbox[axis], end = start + (float)object->bbox[axis + 2];
        float limit = (float)(axis ? size.height : size.width);
        box[axis] = CLAMP(start, 0, limit);
        box[axis + 2] = CLAMP(end, 0, limit);
    }
    return box[0] < box[2] && box[1] < box[3];
}

static bool lies_outside(const double bbox[4], struct extent size)
{
    return MIN(bbox[0], bbox[1]) < -HARMLESS_OVERHANG || MIN(bbox[2], bbox[3]) < 0 ||
           bbox[0] + bbox[2] > size.width + HARMLESS_OVERHANG ||
           bbox[1] + bbox[3] > size.height + HARMLESS_OVERHANG;
}

static int visible_keypoints(const struct coco_file *file, const struct coco_object *object)
{
    int count = 0;
    for (size_t i = 0; i < object->keypoint_count; i++) {
        float point[KEYPOINT_VALUES];
        memcpy(point, file->details.data + object->start + i * sizeof point, sizeof point);
        count += point[2] > 0;
    }
    return count;
}

/* The reference counts crowds here, so an image with only a crowd stays, with no objects. */
static bool is_empty(const struct coco_file *file, const struct coco_image *image)
{
    const struct coco_object *first = coco_object_at(file, image->first);
    bool has_box = false;
    int64_t visible = 0;
    for (const struct coco_object *object = first; object;
         object = coco_object_at(file, object->next)) {
        has_box |= object->bbox[2] > 1 && object->bbox[3] > 1;
        visible += visible_keypoints(file, object);
    }
    return !has_box || (first->keypoint_count && visible < MIN_VISIBLE_KEYPOINTS);
}

static int compare_ids(const void *left, const void *right)
{
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static int sort_categories(struct survey *survey, struct prong_error *err)
{
    const struct buffer *ids = &survey->file->category_ids;
    if (ids->size == 0)
        return 0;
    if (buffer_append(&survey->category_ids, ids->data, ids->size, err) < 0)
        return -1;
    qsort(survey->category_ids.data, ids->size / sizeof(int32_t), sizeof(int32_t), compare_ids);
    return 0;
}

/* A file with no categories has only numbers for labels, and so none that is unknown. */
static bool is_unknown_category(const struct survey *survey, int32_t id)
{
    const struct buffer *ids = &survey->category_ids;
    return ids->size && !bsearch(&id, ids->data, ids->size / sizeof id, sizeof id, compare_ids);
}

static int survey_objects(struct survey *survey, const struct coco_image *image,
                          struct prong_error *err)
{
    const struct coco_file *file = survey->file;
    struct extent size = image->size;
    size_t count = 0;
    if (!size.width || !size.height)
        return fail_with(err, "%.300s has no \"%s\"; add it to its entry in \"images\"",
                         name_of(file, image), size.width ? "height" : "width");
    for (const struct coco_object *object = coco_object_at(file, image->first); object;
         object = coco_object_at(file, object->next), count++) {
        struct extent code = object->code_size;
        float box[4];
        if (code.width && (code.width != size.width || code.height != size.height))
            return fail_with(err,
                             "annotations[%zu] has a mask of %d x %d pixels, but its image "
                             "%.300s is %d x %d; a code's size is [height, width]",
                             index_of(file, object), code.width, code.height, name_of(file, image),
                             size.width, size.height);
        if (lies_outside(object->bbox, size))
            note(&survey->outside, image, object);
        bool is_kept = clamp_box(object, size, box);
        if (is_kept && file->has_shapes && object->shape_kind == SHAPE_NONE && !object->is_crowd)
            note(&survey->shapeless, image, object);
        if (is_kept && is_unknown_category(survey, object->label))
            note(&survey->unnamed, image, object);
        survey->empty_boxes += !is_kept;
        survey->objects += is_kept;
        survey->crowds += is_kept && object->is_crowd;
    }
    if (count > MAX_IMAGE_OBJECTS || count * (size_t)file->keypoint_count > MAX_IMAGE_KEYPOINTS)
        return fail_with(err, "%.300s has more than the limit of %d objects or %d keypoints",
                         name_of(file, image), MAX_IMAGE_OBJECTS, MAX_IMAGE_KEYPOINTS);
    return 0;
}

static int choose_images(struct coco_samples *samples, struct survey *survey,
                         struct prong_error *err)
{
    const struct coco_file *file = &samples->file;
    for (size_t i = 0; i < names_count(&file->ids.names); i++) {
        const struct coco_image *image = coco_image_at(file, i);
        for (const struct coco_object *object = coco_object_at(file, image->first);
             object && !image->is_listed; object = coco_object_at(file, object->next))
            note(&survey->orphans, image, object);
        if (!image->is_listed)
            continue;
        if (survey->settings->empty_images != CHOICE_KEEP && is_empty(file, image))
            survey->empty_images++;
        else if (survey_objects(survey, image, err) < 0 ||
                 bulk_append(&samples->images, &i, sizeof i, err) < 0)
            return -1;
    }
    return 0;
}

static int compare_images(const void *left, const void *right, void *context)
{
    const struct coco_file *file = context;
    size_t i = *(const size_t *)left, j = *(const size_t *)right;
    const struct coco_image *a = coco_image_at(file, i), *b = coco_image_at(file, j);
    if (a->has_text_id != b->has_text_id)
        return a->has_text_id ? 1 : -1;
    return a->has_text_id ? strcmp(names_at(&file->ids.names, i), names_at(&file->ids.names, j))
                          : (a->id > b->id) - (a->id < b->id);
}

static int report_outside(const struct survey *survey, const struct logger *log,
                          struct prong_error *err)
{
    const struct finding *outside = &survey->outside;
    const double *bbox = outside->object->bbox;
    error_set(err, PRONG_ERROR_OTHER,
              "boxes that reach outside their image: %zu, such as annotations[%zu], [%g, %g, %g, "
              "%g] in %.300s of %d x %d pixels; a bbox is [x, y, width, height]",
              outside->count, index_of(survey->file, outside->object), bbox[0], bbox[1], bbox[2],
              bbox[3], name_of(survey->file, outside->image), outside->image->size.width,
              outside->image->size.height);
    if (survey->settings->on_error == ON_ERROR_FAIL)
        return -1;
    log_warning(log,
                "%s: %s. They are clamped, or dropped if nothing is left; set "
                "dataset.on_error to fail to stop instead",
                survey->settings->annotations, err->text);
    return 0;
}

static int report(const struct survey *survey, size_t samples, const struct logger *log,
                  struct prong_error *err)
{
    const struct coco_file *file = survey->file;
    const char *path = survey->settings->annotations;
    const char *emptiness = file->keypoint_count ? "fewer than 10 visible keypoints, or no box "
                                                   "over 1 pixel each way"
                                                 : "no box over 1 pixel each way";
    if (survey->orphans.count)
        log_warning(log,
                    "%s: annotations whose image_id is no image's are left out: %zu, such as "
                    "annotations[%zu]",
                    path, survey->orphans.count, index_of(file, survey->orphans.object));
    if (samples == 0)
        return fail_with(err,
                         "every image has %s; give boxes in pixels, or set "
                         "dataset.empty_images to keep",
                         emptiness);
    if (survey->outside.count && report_outside(survey, log, err) < 0)
        return -1;
    if (survey->unnamed.count)
        log_warning(log,
                    "%s: objects whose category_id is not among the categories keep it as a label "
                    "with no name: %zu, such as annotations[%zu] in %s, with %d; add that to "
                    "\"categories\", or correct the ids if one list counts from 0 and the other "
                    "from 1",
                    path, survey->unnamed.count, index_of(file, survey->unnamed.object),
                    name_of(file, survey->unnamed.image), survey->unnamed.object->label);
    if (survey->shapeless.count && !survey->settings->targets)
        log_warning(log,
                    "%s: objects with no segmentation get empty masks: %zu, such as "
                    "annotations[%zu] in %s; set dataset.targets to say what is wanted",
                    path, survey->shapeless.count, index_of(file, survey->shapeless.object),
                    name_of(file, survey->shapeless.image));
    if (2 * survey->crowds > survey->objects && survey->settings->crowds == CHOICE_AUTO)
        log_warning(log,
                    "%s: %zu of %zu objects have iscrowd, which some tools set on every painted "
                    "mask, and jobs leave those out; set dataset.crowds to keep or drop",
                    path, survey->crowds, survey->objects);
    if (survey->empty_images > samples && survey->settings->empty_images == CHOICE_AUTO)
        log_warning(log,
                    "%s: most images have %s, and are left out; set dataset.empty_images to "
                    "drop or keep",
                    path, emptiness);
    log_info(log,
             "%s: %zu images with %zu objects and %zu crowds; left out %zu empty images and "
             "%zu empty boxes",
             path, samples, survey->objects - survey->crowds, survey->crowds, survey->empty_images,
             survey->empty_boxes);
    return 0;
}

struct file_finder {
    const struct coco_samples *samples;
    const struct dataset_settings *settings;
    const struct catalog *catalog;
    struct name_index names;
    struct buffer users; /* for each file, the last name that led to it, or NULL */
};

static int check_match(struct file_finder *finder, const char *name, struct name_match match,
                       struct prong_error *err)
{
    const char *found = catalog_name(finder->catalog, match.number);
    const char **user = (const char **)finder->users.data + match.number;
    if (match.rival >= 0)
        return fail_with(err,
                         "%.200s could be %.200s or %.200s; set dataset.path to a folder that "
                         "has only one of them",
                         name, found, catalog_name(finder->catalog, match.rival));
    if (*user && strcmp(*user, name) != 0)
        return fail_with(err,
                         "%.200s and %.200s would both be %.200s; set dataset.path to the "
                         "folder that those names start from",
                         *user, name, found);
    *user = name;
    return 0;
}

static int find_files(struct file_finder *finder, struct buffer *ids, struct prong_error *err)
{
    const struct catalog *catalog = finder->catalog;
    size_t count = sample_count(finder->samples), missing = 0;
    const char *first_missing = NULL;
    for (int64_t id = 0; id < catalog->count; id++)
        if (stop_check(err) < 0 ||
            name_index_add(&finder->names, name_within_archive(catalog_name(catalog, id)), id,
                           err) < 0)
            return -1;
    if (buffer_append(&finder->users, NULL, (size_t)catalog->count * sizeof(char *), err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const char *name = name_of(&finder->samples->file, image_of(finder->samples, i));
        struct name_match match = name_index_find(&finder->names, name);
        if (match.number < 0 && missing++ == 0)
            first_missing = name;
        if (match.number >= 0 && (check_match(finder, name, match, err) < 0 ||
                                  bulk_append(ids, &match.number, sizeof(int64_t), err) < 0))
            return -1;
    }
    if (missing == 0)
        return 0;
    return fail_with(err, "%.300s is not in %.300s (images that are not: %zu of %zu); %s",
                     first_missing, finder->settings->path, missing, count,
                     finder->settings->is_joined
                         ? "name one path that has them all, or pack each with its own annotations "
                           "and name the packs"
                         : "set dataset.path to where they all are, or remove them from the file");
}

int coco_samples_find(struct coco_samples *samples, const struct dataset_settings *settings,
                      const struct dataset *base, struct buffer *ids, const struct logger *log,
                      struct prong_error *err)
{
    struct survey survey = {.file = &samples->file, .settings = settings};
    if (coco_file_read(&samples->file, settings->annotations, err) < 0)
        return -1;
    bool failed = sort_categories(&survey, err) < 0 || choose_images(samples, &survey, err) < 0 ||
                  report(&survey, sample_count(samples), log, err) < 0;
    buffer_free(&survey.category_ids);
    if (failed)
        return fail_in(err, "%s", settings->annotations);
    qsort_r(samples->images.data, sample_count(samples), sizeof(size_t), compare_images,
            &samples->file);
    struct file_finder finder = {
        .samples = samples, .settings = settings, .catalog = &base->catalog};
    int result = find_files(&finder, ids, err);
    name_index_free(&finder.names);
    buffer_free(&finder.users);
    return result < 0 ? fail_in(err, "%s", settings->annotations) : 0;
}

int coco_samples_write_row(const struct coco_samples *samples, size_t sample, struct buffer *row,
                           struct prong_error *err)
{
    const struct coco_file *file = &samples->file;
    const struct coco_image *image = image_of(samples, sample);
    const struct coco_object *first = coco_object_at(file, image->first), *object;
    struct object_row_head head = {.size = image->size,
                                   .has_shapes = file->has_shapes,
                                   .keypoint_count = file->keypoint_count};
    struct stored_object stored;
    for (object = first; object; object = coco_object_at(file, object->next))
        head.count += clamp_box(object, image->size, stored.box);
    row->size = 0;
    if (object_row_add_head(row, &head, err) < 0)
        return -1;
    for (object = first; object; object = coco_object_at(file, object->next)) {
        const uint8_t *details = file->details.data + object->start;
        size_t keypoint_bytes = (size_t)object->keypoint_count * KEYPOINT_VALUES * sizeof(float);
        stored = (struct stored_object){.label = object->label,
                                        .is_crowd = object->is_crowd,
                                        .keypoint_count = object->keypoint_count,
                                        .keypoints = details,
                                        .shape = {.kind = object->shape_kind,
                                                  .bytes = details + keypoint_bytes,
                                                  .size = object->shape_bytes}};
        if (clamp_box(object, image->size, stored.box) && object_row_add(row, &stored, err) < 0)
            return -1;
    }
    return 0;
}

int coco_samples_add_classes(const struct coco_samples *samples, struct catalog_builder *out,
                             struct prong_error *err)
{
    const struct coco_file *file = &samples->file;
    const int32_t *ids = (const int32_t *)file->category_ids.data;
    size_t count = 0;
    for (size_t i = 0; i < names_count(&file->categories); i++) {
        if (ids[i] < 0 || ids[i] > MAX_NAMED_CATEGORY)
            return 0;
        count = MAX(count, (size_t)ids[i] + 1);
    }
    const char **names = (const char **)calloc(count + 1, sizeof *names);
    int result = names ? 0 : fail_memory(err);
    for (size_t i = 0; names && i < names_count(&file->categories); i++)
        names[ids[i]] = names_at(&file->categories, i);
    for (size_t id = 0; result == 0 && id < count; id++)
        result = catalog_add_class(out, names[id] ? names[id] : UNUSED_CATEGORY, err);
    free((void *)names);
    return result;
}

void coco_samples_free(struct coco_samples *samples)
{
    coco_file_free(&samples->file);
    buffer_free(&samples->images);
}
