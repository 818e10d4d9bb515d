#include "src/base/periodic_file.h"

#include "src/base/files.h"

#include <fcntl.h>
#include <unistd.h>

static int overwrite(const struct periodic_file *file, int flags, const struct buffer *contents,
                     struct prong_error *err)
{
    int fd = open(file->path, O_WRONLY | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return fail_errno(err, "open", file->path);
    int result = file_write_at(fd, file->path, contents->data, contents->size, file->offset, err);
    return close(fd) < 0 ? fail_errno(err, "write", file->path) : result;
}

static int write_once(const struct periodic_file *file, int flags, struct prong_error *err)
{
    struct buffer contents = {0};
    int result = file->fill(file->context, &contents, err);
    if (result == 0)
        result = file->is_in_place ? overwrite(file, flags, &contents, err)
                                   : file_save(file->path, contents.data, contents.size, err);
    buffer_free(&contents);
    return result;
}

static void tick(void *context)
{
    const struct periodic_file *file = context;
    struct prong_error ignored;
    write_once(file, 0, &ignored);
    if (file->after_write)
        file->after_write(file->context);
}

int periodic_file_write(struct periodic_file *file, struct prong_error *err)
{
    return write_once(file, O_CREAT, err);
}

int periodic_file_start(struct periodic_file *file, double seconds, struct prong_error *err)
{
    return ticker_start(&file->ticker, seconds, tick, file, err);
}

void periodic_file_stop(struct periodic_file *file)
{
    ticker_stop(&file->ticker);
}
