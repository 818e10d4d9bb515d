/* Writes the first inputs of fuzz_csd into seeds/csd. */
#include "src/base/files.h"
#include "src/csd/target.h"

int main(void)
{
    struct prong_error err;
    struct target target = {.offsets.view = {4096},
                            .path = "/out/epoch-00000/segment-00000.h5.partial"};
    struct {
        uint8_t head[sizeof(struct piece)];
        struct sample_info info[2];
        char end;
    } summary = {.info = {{.bad_reason = "cut short", .size = {2, 2}},
                          {.metadata = {.position = 1, .valid = 1}, .size = {2, 2}}}};
    const struct {
        struct message message;
        const void *text;
    } seeds[] = {
        {{.type = MESSAGE_ORDER, .text_bytes = target_message_bytes(&target)}, &target},
        {{.type = MESSAGE_PIECE, .text_bytes = sizeof summary.head + sizeof summary.info + 1},
         &summary},
        {{.type = MESSAGE_FAILED, .text_bytes = sizeof "full"}, "full"},
        {{.type = MESSAGE_CLOSED}, ""},
    };
    struct buffer file = {0};
    int result = folder_make("seeds/csd", &err) < 0 ? -1 : buffer_append(&file, "\x08", 1, &err);
    for (size_t i = 0; result == 0 && i < COUNT_OF(seeds); i++) {
        char path[32];
        snprintf(path, sizeof path, "seeds/csd/%zu", i);
        if (buffer_append(&file, &seeds[i].message, sizeof seeds[i].message, &err) < 0 ||
            buffer_append(&file, seeds[i].text, seeds[i].message.text_bytes, &err) < 0 ||
            file_save(path, file.data, file.size, &err) < 0)
            result = -1;
    }
    buffer_free(&file);
    if (result < 0)
        fprintf(stderr, "%s\n", err.text);
    return result < 0;
}
