/* A .npy, TIFF or PNG file as an array. The first byte chooses the axes. */
#include "io/array/array_file.h"
#include "tests/fuzz/array_corner.h"

#include <sys/mman.h>
#include <unistd.h>

enum { IS_STACKED = 8, IS_IN_MEMORY = 16, MAX_BLOCK_SAMPLES = 1 << 20 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct array_axes choices[] = {{""},    {"hw"},   {"chw"},  {"hwc"},
                                                {"dhw"}, {"cdhw"}, {"dhwc"}, {"wdch"}};
    static struct array_file file;
    static char path[32];
    static int fd;
    if (!size)
        return 0;
    if (!*path) {
        require((fd = memfd_create("array", 0)) >= 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    struct prong_error err = {0};
    struct bytes bytes = {data + 1, size - 1};
    struct array_axes axes = choices[*data % COUNT_OF(choices)];
    axes.is_stacked = *data & IS_STACKED;
    require(ftruncate(fd, (off_t)bytes.size) == 0 &&
            pwrite(fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size);
    if ((*data & IS_IN_MEMORY ? array_file_open_image(&file, path, bytes, &err)
                              : array_file_open(&file, path, &err)) < 0) {
        require(strstr(err.text, path));
        return 0;
    }
    /* Large blocks are allowed, and would only slow the search. */
    const struct tiff_layout *layout = &file.tiff.layout;
    if (file.format == FILE_HDF5 ||
        (file.format == FILE_TIFF &&
         (double)layout->block_width * layout->block_height * layout->bands > MAX_BLOCK_SAMPLES))
        return 0;
    read_corner(array_file_source(&file, axes, 0, &err), false, &err);
    read_corner(array_file_source(&file, axes, file.stored.size[0] - 1, &err), true, &err);
    return 0;
}
