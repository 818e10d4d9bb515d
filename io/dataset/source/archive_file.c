#include "io/dataset/source/archive_file.h"

#include "src/base/files.h"

#include <fcntl.h>
#include <unistd.h>

enum { FREE_BYTES = 128 << 20, MAX_GROWTH = 1000 };

int archive_file_open(struct archive_file *file, const char *path, struct prong_error *err)
{
    struct stat status;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    file->is_open = file->fd >= 0;
    if (!file->is_open || fstat(file->fd, &status) < 0)
        return fail_errno(err, "open", "it");
    if (!S_ISREG(status.st_mode))
        return fail_with(err, "it is not an ordinary file");
    /* The scan reads a few bytes of each image, and reading ahead would fetch them all. */
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_RANDOM);
    file->input = scan_input_of(&status);
    file->budget = FREE_BYTES + file->input.size * MAX_GROWTH;
    return scan_probe_file(file->fd, "it", file->input.size, &file->input.content, err);
}

void archive_file_close(struct archive_file *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}

int archive_file_read(const struct archive_file *file, uint64_t offset, size_t size,
                      struct buffer *out, struct prong_error *err)
{
    if (offset > file->input.size || size > file->input.size - offset)
        return fail_damaged_file(err, "it points past its own end");
    if (buffer_reserve(out, size, err) < 0)
        return -1;
    out->size = size;
    return file_read_at(file->fd, "it", out->data, size, offset, err);
}

int archive_file_spend(struct archive_file *file, uint64_t count, uint64_t size,
                       struct prong_error *err)
{
    if (size && count > file->budget / size)
        return fail_with(err,
                         "it would unpack to over %d times its size, so it is damaged or a "
                         "decompression bomb; copy it again, or write it with less compression",
                         MAX_GROWTH);
    file->budget -= count * size;
    return 0;
}
