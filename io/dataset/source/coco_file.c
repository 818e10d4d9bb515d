#include "io/dataset/source/coco_file.h"

#include "io/dataset/source/coco_shape.h"
#include "io/decode/decoder.h"
#include "src/base/bulk.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum key {
    KEY_ID,
    KEY_FILE_NAME,
    KEY_COCO_URL,
    KEY_WIDTH,
    KEY_HEIGHT,
    KEY_IMAGE_ID,
    KEY_CATEGORY_ID,
    KEY_BBOX,
    KEY_ISCROWD,
    KEY_SEGMENTATION,
    KEY_KEYPOINTS,
    KEY_CAPTION,
    KEY_SEGMENTS_INFO,
    KEY_NAME,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {
    "id",   "file_name", "coco_url",     "width",     "height",  "image_id",      "category_id",
    "bbox", "iscrowd",   "segmentation", "keypoints", "caption", "segments_info", "name"};

#define HAS(key) (1u << (key))

struct parser {
    struct coco_file *coco;
    struct json_stream json;
    struct coco_shape shape;
    struct buffer numbers; /* of double: the last list that was read */
    struct buffer keypoints, name;

    /* Of the entry that is being read. */
    unsigned seen; /* its keys */
    size_t image;
    int64_t width, height, category;
    struct coco_object object;
};

/* One of the file's three lists. A key that its entries do not have in `keys` is skipped. */
struct section {
    const char *name;
    unsigned keys, required;
    int (*add)(struct parser *parser, struct prong_error *err);
};

static struct coco_image *image_at(struct coco_file *coco, size_t index)
{
    return (struct coco_image *)coco->images.data + index;
}

static int read_id(struct json_stream *json, struct coco_image *image, char *id,
                   struct prong_error *err)
{
    int kind = json_stream_peek(json, err);
    double number = 0;
    image->has_text_id = kind == TOKEN_STRING;
    if (kind < 0 || (image->has_text_id ? json_stream_string(json, err)
                                        : json_stream_number_text(json, &number, err)) < 0)
        return -1;
    const char *text = (const char *)json->text.data;
    if (image->has_text_id)
        return snprintf(id, PATH_MAX, "\"%s", text) < PATH_MAX ? 0
                                                               : fail_with(err, "it is too long");
    char *end;
    errno = 0;
    image->id = strtoll(text, &end, 10);
    if (errno || (*end && (number != floor(number) || fabs(number) > 0x1p53)))
        return fail_with(err, "%.40s is neither a whole number of 64 bits nor a string", text);
    image->id = *end ? (int64_t)number : image->id;
    snprintf(id, PATH_MAX, "%lld", (long long)image->id);
    return 0;
}

static int read_image_id(struct parser *parser, struct prong_error *err)
{
    struct coco_file *coco = parser->coco;
    struct coco_image image = {.first = NO_OBJECT, .last = NO_OBJECT};
    char id[PATH_MAX];
    int64_t index =
        read_id(&parser->json, &image, id, err) < 0 ? -1 : name_set_add(&coco->ids, id, err);
    if (index < 0)
        return -1;
    parser->image = (size_t)index;
    return parser->image < coco->images.size / sizeof image
               ? 0
               : bulk_append(&coco->images, &image, sizeof image, err);
}

static int read_name(struct parser *parser, struct prong_error *err)
{
    const struct buffer *text = &parser->json.text;
    if (json_stream_string(&parser->json, err) < 0)
        return -1;
    if (text->size >= PATH_MAX || memchr(text->data, '\0', text->size))
        return fail_with(err, "it is too long for a name, or has a NUL in it");
    parser->name.size = 0;
    return buffer_append(&parser->name, text->data, text->size + 1, err);
}

/* Returns how many there are, or -1. */
static int read_numbers(struct parser *parser, int limit, struct prong_error *err)
{
    struct json_stream *json = &parser->json;
    if (buffer_reserve(&parser->numbers, (size_t)limit * sizeof(double), err) < 0)
        return -1;
    int count = 0, result = json_stream_enter(json, TOKEN_ARRAY, err);
    while (result >= 0 && (result = json_stream_next_item(json, err)) > 0)
        result = count < limit
                     ? coco_read_coordinate(json, (double *)parser->numbers.data + count++, err)
                     : fail_with(err, "it has more than %d numbers", limit);
    return result < 0 ? -1 : count;
}

static int read_bbox(struct parser *parser, struct prong_error *err)
{
    int count = read_numbers(parser, 4, err);
    if (count != 4)
        return count < 0 ? -1 : fail_with(err, "it is not [x, y, width, height]");
    memcpy(parser->object.bbox, parser->numbers.data, sizeof parser->object.bbox);
    return 0;
}

static int read_keypoints(struct parser *parser, struct prong_error *err)
{
    int count = read_numbers(parser, MAX_KEYPOINTS * KEYPOINT_VALUES, err);
    if (count < 0 || buffer_reserve(&parser->keypoints, (size_t)count * sizeof(float), err) < 0)
        return -1;
    if (count % KEYPOINT_VALUES)
        return fail_with(err, "its %d numbers are not triples of x, y and visibility", count);
    for (int i = 0; i < count; i++)
        ((float *)parser->keypoints.data)[i] = (float)((const double *)parser->numbers.data)[i];
    parser->object.keypoint_count = (uint16_t)(count / KEYPOINT_VALUES);
    return 0;
}

static int read_value(struct parser *parser, enum key key, bool is_image, struct prong_error *err)
{
    struct json_stream *json = &parser->json;
    int64_t is_crowd = 0;
    int result;
    switch (key) {
    case KEY_ID:
    case KEY_CATEGORY_ID:
        return is_image ? read_image_id(parser, err)
                        : coco_read_whole(json, INT32_MIN, INT32_MAX, &parser->category, err);
    case KEY_IMAGE_ID:
        return read_image_id(parser, err);
    case KEY_COCO_URL:
        return parser->seen & HAS(KEY_FILE_NAME) ? json_stream_skip(json, err)
                                                 : read_name(parser, err);
    case KEY_FILE_NAME:
    case KEY_NAME:
        return read_name(parser, err);
    case KEY_WIDTH:
    case KEY_HEIGHT:
        return coco_read_whole(json, 0, IMAGE_MAX_SIDE,
                               key == KEY_WIDTH ? &parser->width : &parser->height, err);
    case KEY_BBOX:
        return read_bbox(parser, err);
    case KEY_ISCROWD:
        result = coco_read_whole(json, 0, 1, &is_crowd, err);
        parser->object.is_crowd = is_crowd;
        return result;
    case KEY_SEGMENTATION:
        return coco_shape_read(&parser->shape, json, err);
    case KEY_KEYPOINTS:
        return read_keypoints(parser, err);
    default:
        return json_stream_skip(json, err);
    }
}

/* LVIS has only the URL, which ends in the file's name. */
static int add_image(struct parser *parser, struct prong_error *err)
{
    struct coco_file *coco = parser->coco;
    struct coco_image *image = image_at(coco, parser->image);
    char *name = (char *)parser->name.data;
    if (!(parser->seen & (HAS(KEY_FILE_NAME) | HAS(KEY_COCO_URL))))
        return fail_with(err, "it has no \"file_name\"");
    if (image->is_listed)
        return fail_with(err, "%.300s has the id of %.300s; give each image its own", name,
                         names_at(&coco->names, image->name));
    if (parser->width * parser->height > IMAGE_MAX_PIXELS)
        return fail_with(err, "%.300s has more than the limit of %d pixels", name,
                         IMAGE_MAX_PIXELS);
    /* Tools on Windows write backslashes. */
    for (char *slash = name; (slash = strchr(slash, '\\'));)
        *slash = '/';
    image->is_listed = true;
    image->name = names_count(&coco->names);
    image->size = (struct extent){(int)parser->width, (int)parser->height};
    return names_add(&coco->names, name, err);
}

static int add_object(struct parser *parser, struct prong_error *err)
{
    struct coco_file *coco = parser->coco;
    struct coco_object *object = &parser->object;
    const struct coco_shape *shape = &parser->shape;
    if (parser->seen & HAS(KEY_SEGMENTATION)) {
        object->shape_kind = (uint8_t)shape->kind;
        object->shape_bytes = (uint32_t)shape->bytes.size;
        object->code_size = shape->size;
    }
    object->label = (int32_t)parser->category;
    object->start = coco->details.size;
    coco->has_shapes |= object->shape_kind != SHAPE_NONE;
    coco->keypoint_count = MAX(coco->keypoint_count, object->keypoint_count);
    size_t index = coco->objects.size / sizeof *object;
    if (bulk_append(&coco->details, parser->keypoints.data,
                    (size_t)object->keypoint_count * KEYPOINT_VALUES * sizeof(float), err) < 0 ||
        bulk_append(&coco->details, shape->bytes.data, object->shape_bytes, err) < 0 ||
        bulk_append(&coco->objects, object, sizeof *object, err) < 0)
        return -1;
    struct coco_image *image = image_at(coco, parser->image);
    if (image->last == NO_OBJECT)
        image->first = index;
    else
        ((struct coco_object *)coco->objects.data)[image->last].next = index;
    image->last = index;
    return 0;
}

static int add_category(struct parser *parser, struct prong_error *err)
{
    struct coco_file *coco = parser->coco;
    int32_t id = (int32_t)parser->category;
    if (buffer_append(&coco->category_ids, &id, sizeof id, err) < 0)
        return -1;
    return names_add(&coco->categories, (const char *)parser->name.data, err);
}

enum { SECTION_IMAGES, SECTION_ANNOTATIONS, SECTION_CATEGORIES, SECTION_COUNT };

static const struct section sections[SECTION_COUNT] = {
    {"images", HAS(KEY_FILE_NAME) | HAS(KEY_COCO_URL) | HAS(KEY_WIDTH) | HAS(KEY_HEIGHT),
     HAS(KEY_ID), add_image},
    {"annotations",
     HAS(KEY_ISCROWD) | HAS(KEY_SEGMENTATION) | HAS(KEY_KEYPOINTS) | HAS(KEY_CAPTION) |
         HAS(KEY_SEGMENTS_INFO),
     HAS(KEY_IMAGE_ID) | HAS(KEY_CATEGORY_ID) | HAS(KEY_BBOX), add_object},
    {"categories", 0, HAS(KEY_ID) | HAS(KEY_NAME), add_category},
};

static int refuse_entry(unsigned seen, unsigned missing, struct prong_error *err)
{
    if (seen & HAS(KEY_SEGMENTS_INFO))
        return fail_with(err, "this is a file of panoptic segments; name one of instances, or set "
                              "dataset.masks to a folder of class masks");
    if (seen & HAS(KEY_CAPTION))
        return fail_with(err, "this is a file of captions; name one of instances or keypoints, or "
                              "write the captions as a list and use dataset.fields");
    return fail_with(err, "it has no \"%s\"", key_names[__builtin_ctz(missing)]);
}

static int read_member(struct parser *parser, const struct section *section,
                       struct prong_error *err)
{
    struct json_stream *json = &parser->json;
    int key = 0;
    while (key < KEY_COUNT && !((section->keys | section->required) & HAS(key) &&
                                strcmp((const char *)json->text.data, key_names[key]) == 0))
        key++;
    int kind = json_stream_peek(json, err);
    if (kind < 0 || key == KEY_COUNT || kind == TOKEN_NULL)
        return kind < 0 ? -1 : json_stream_skip(json, err);
    if (read_value(parser, (enum key)key, section == &sections[SECTION_IMAGES], err) < 0)
        return fail_in(err, "%s", key_names[key]);
    parser->seen |= HAS(key);
    return 0;
}

static int read_entry(struct parser *parser, const struct section *section, struct prong_error *err)
{
    parser->seen = 0;
    parser->width = parser->height = 0;
    parser->object = (struct coco_object){.next = NO_OBJECT};
    int result = json_stream_enter(&parser->json, TOKEN_OBJECT, err);
    while (result >= 0 && (result = json_stream_next_key(&parser->json, err)) > 0)
        result = read_member(parser, section, err);
    if (result < 0)
        return -1;
    unsigned missing = section->required & ~parser->seen;
    return missing ? refuse_entry(parser->seen, missing, err) : section->add(parser, err);
}

static int add_entry_name(struct parser *parser, const struct section *section, size_t index,
                          struct prong_error *err)
{
    const struct coco_image *image =
        parser->seen & HAS(KEY_IMAGE_ID) ? image_at(parser->coco, parser->image) : NULL;
    if (image && image->is_listed)
        return fail_in(err, "%s[%zu], of %.300s", section->name, index,
                       names_at(&parser->coco->names, image->name));
    return fail_in(err, "%s[%zu]", section->name, index);
}

static int read_section(struct parser *parser, const struct section *section,
                        struct prong_error *err)
{
    if (json_stream_enter(&parser->json, TOKEN_ARRAY, err) < 0)
        return fail_in(err, "%s", section->name);
    int has_next;
    for (size_t index = 0; (has_next = json_stream_next_item(&parser->json, err)) > 0; index++)
        if (read_entry(parser, section, err) < 0)
            return add_entry_name(parser, section, index, err);
    return has_next;
}

static int read_top(struct parser *parser, struct prong_error *err)
{
    struct json_stream *json = &parser->json;
    unsigned seen = 0;
    int kind = json_stream_peek(json, err);
    if (kind != TOKEN_OBJECT)
        return kind < 0
                   ? -1
                   : fail_with(err,
                               "%s; dataset.annotations takes COCO's JSON, an object with "
                               "\"images\" and \"annotations\"",
                               kind == TOKEN_ARRAY ? "it is a list, as a detector's results are"
                                                   : "it is not a JSON object");
    int result = json_stream_enter(json, TOKEN_OBJECT, err);
    while (result >= 0 && (result = json_stream_next_key(json, err)) > 0) {
        int s = 0;
        while (s < SECTION_COUNT && strcmp((const char *)json->text.data, sections[s].name) != 0)
            s++;
        if (s < SECTION_COUNT && seen & HAS(s))
            return fail_with(err, "it has \"%s\" twice; join the lists", sections[s].name);
        seen |= HAS(s);
        result = s < SECTION_COUNT ? read_section(parser, &sections[s], err)
                                   : json_stream_skip(json, err);
    }
    if (result < 0)
        return -1;
    if (names_count(&parser->coco->names) == 0)
        return fail_with(err, "it lists no \"images\"; dataset.annotations takes COCO's JSON");
    return json_stream_finish(json, err);
}

int coco_file_read(struct coco_file *coco, const char *path, struct prong_error *err)
{
    struct parser parser = {.coco = coco};
    int result = json_stream_open(&parser.json, path, err);
    if (result == 0 && read_top(&parser, err) < 0)
        result = json_stream_add_location(&parser.json, err);
    json_stream_close(&parser.json);
    coco_shape_free(&parser.shape);
    buffer_free(&parser.numbers);
    buffer_free(&parser.keypoints);
    buffer_free(&parser.name);
    return result;
}

void coco_file_free(struct coco_file *coco)
{
    name_set_free(&coco->ids);
    buffer_free(&coco->images);
    names_free(&coco->names);
    buffer_free(&coco->objects);
    buffer_free(&coco->details);
    names_free(&coco->categories);
    buffer_free(&coco->category_ids);
}
