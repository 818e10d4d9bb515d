/* Writes the first inputs of fuzz_targets into seeds/targets. */
#include "io/dataset/object_row.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <string.h>

#define IMAGES                                                                   \
    "\"images\":[{\"id\":2,\"file_name\":\"a.jpg\",\"width\":30,\"height\":20}," \
    "{\"id\":\"b\",\"coco_url\":\"http:\\/\\/h/x/b.jpg\",\"width\":3,\"height\":4}]"
#define OBJECT(image, rest) \
    "{\"image_id\":" image ",\"category_id\":1,\"bbox\":[1,1.5,2,2e0]," rest "}"

static const char *const texts[] = {
    "j{" IMAGES ",\"annotations\":[" OBJECT(
        "2", "\"segmentation\":[[1,2,25.5,3,9,19.25],[-3,4,40,5,6,30]]") "]}",
    "j{\"annotations\":[" OBJECT("\"b\"", "\"iscrowd\":1,\"segmentation\":{\"size\":[4,3],"
                                          "\"counts\":[2,5,5]}") "]," IMAGES "}",
    "j{" IMAGES ",\"annotations\":[" OBJECT(
        "\"b\"", "\"segmentation\":{\"size\":[4,3],\"counts\":\"2320\\u0030\"}") "]}",
    "j{" IMAGES ",\"categories\":[{\"id\":1,\"name\":\"cat\"}],\"annotations\":[" OBJECT(
        "2", "\"keypoints\":[1,1,2,1,1,2,1,1,2,1,1,2,1,1,2,1,1,2,1,1,2,1,1,2,1,1,2,1,1,2]") "]}",
    "j[{\"a\":[true,false,null,NaN,-1.5E+3]},\"\"]",
    "j\"\\ud83d\\ude00\\u00e9\\n\"",
    "j-123.456",
};

/* 4 x 2 pixels, all asked for: the one band's end and checksum, and then each row's runs. */
static const uint8_t mask[] = {'m', 3, 1, 0, 0, 3, 1, 15, 0,   0, 0,
                               0,   0, 0, 0, 7, 1, 9, 3,  255, 1, 4};

static int save(int number, const void *bytes, size_t size, struct prong_error *err)
{
    char path[32];
    snprintf(path, sizeof path, "seeds/targets/%d", number);
    return file_save(path, bytes, size, err);
}

static int make_row(struct buffer *row, struct prong_error *err)
{
    static const uint8_t polygon[] = {3, 10, 20, 100, 7, 51, 90}, runs[] = {30, 25, 100, 3};
    static const float point[KEYPOINT_VALUES] = {2, 3, 1};
    struct object_row_head head = {{30, 20}, .has_shapes = true, .keypoint_count = 1, .count = 2};
    struct stored_object object = {.box = {1, 2, 9, 8},
                                   .keypoint_count = 1,
                                   .keypoints = point,
                                   .shape = {SHAPE_POLYGONS, polygon, sizeof polygon}};
    if (buffer_append(row, "r", 1, err) < 0 || object_row_add_head(row, &head, err) < 0 ||
        object_row_add(row, &object, err) < 0)
        return -1;
    object.shape = (struct shape){SHAPE_RUNS, runs, sizeof runs};
    return object_row_add(row, &object, err);
}

int main(void)
{
    struct prong_error err;
    struct buffer row = {0};
    int result = folder_make("seeds/targets", &err);
    if (result == 0 && (make_row(&row, &err) < 0 || save(0, row.data, row.size, &err) < 0 ||
                        save(1, mask, sizeof mask, &err) < 0))
        result = -1;
    for (int i = 0; result == 0 && i < (int)COUNT_OF(texts); i++)
        result = save(2 + i, texts[i], strlen(texts[i]), &err);
    buffer_free(&row);
    if (result < 0)
        fprintf(stderr, "%s\n", err.text);
    return result < 0;
}
