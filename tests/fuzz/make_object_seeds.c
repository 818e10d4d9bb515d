/* Writes the first input of fuzz_objects into seeds/objects. */
#include "src/base/files.h"
#include "src/recipe/objects.h"

#include <stdio.h>

int main(void)
{
    struct prong_error err;
    struct buffer blob = {0};
    struct target_kinds kinds = {.boxes = true, .instance_masks = true, .keypoint_count = 1};
    struct objects objects = {.count = 2,
                              .bit_bytes = 4,
                              .labels = (int64_t[]){3, 4},
                              .boxes = (float[8]){8, 1, 17, 3},
                              .keypoints = (float[6]){9, 2, 1},
                              .rectangles = (struct region[2]){{8, 1, 9, 2}},
                              .crowd = (uint8_t[]){0, 1},
                              .bits = (uint8_t[]){0xFF, 0x80, 0xFF, 0x80}};
    bool has_failed = folder_make("seeds/objects", &err) < 0 ||
                      objects_append(&blob, &objects, kinds, &err) < 0 ||
                      file_save("seeds/objects/two", blob.data, blob.size, &err) < 0;
    if (has_failed)
        fprintf(stderr, "%s\n", err.text);
    buffer_free(&blob);
    return has_failed;
}
