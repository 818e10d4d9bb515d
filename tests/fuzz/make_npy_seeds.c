/* Writes the first inputs of fuzz_npy into seeds/npy. */
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "tests/unit/support/npy_bytes.h"

int main(void)
{
    static const char *const types[] = {"<f4", ">f8", "<f2", "|i1", ">u2", "<i8", "|b1", ">f4"};
    struct prong_error err;
    uint8_t values[9 * 3 * 2 * 3 * 8];
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (uint8_t)(0x30 + i * 7 % 13);
    int result = folder_make("seeds/npy", &err);
    for (int i = 0; result == 0 && i < (int)COUNT_OF(types); i++) {
        int groups = i % 3 == 2 ? 3 : 1, outputs = i % 2 ? 9 : 3;
        const uint8_t settings[] = {(uint8_t)(i * 5), i / 4, i % 2, groups - 1};
        char header[128], path[32];
        struct buffer file = {0};
        snprintf(header, sizeof header,
                 "{'descr': '%s', 'fortran_order': %s, 'shape': (%d, %d, 2, 3), }\n", types[i],
                 i % 2 ? "True" : "False", outputs, 3 / groups);
        snprintf(path, sizeof path, "seeds/npy/%d", i);
        result = buffer_append(&file, settings, sizeof settings, &err);
        npy_append(&file, 1 + i % 3, header, values,
                   (size_t)outputs * 3 / groups * 6 * (types[i][2] - '0'));
        if (result == 0)
            result = file_save(path, file.data, file.size, &err);
        buffer_free(&file);
    }
    if (result < 0)
        fprintf(stderr, "%s\n", err.text);
    return result < 0;
}
