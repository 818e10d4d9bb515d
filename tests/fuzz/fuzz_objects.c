/* A blob of objects, as a CSD or a file may give it: whatever the view accepts must be readable. */
#include "src/recipe/objects.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct objects_header header = {0};
    memcpy(&header, data, size < sizeof header ? size : sizeof header);
    struct target_kinds kinds = {.boxes = true,
                                 .instance_masks = header.has_instance_masks & 1,
                                 .keypoint_count = (int)(header.keypoint_count % 4)};
    struct prong_error err = {0};
    struct objects objects;
    if (objects_view(&objects, data, size, kinds, (struct extent){300, 200}, &err) < 0) {
        require_message(&err);
        return 0;
    }
    struct buffer copy = {0};
    require(objects_append(&copy, &objects, kinds, &err) == 0);
    require(objects.bytes <= size && copy.size == objects.bytes);
    require(memcmp(copy.data, data, copy.size - OBJECTS_ALIGNMENT) == 0);
    buffer_free(&copy);
    return 0;
}
