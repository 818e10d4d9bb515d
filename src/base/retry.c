#include "src/base/retry.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <fcntl.h>
#include <unistd.h>

bool retry_after_pause(int *failures, struct prong_error *err)
{
    static const double pauses[] = {0.1, 0.4, 1.6};
    if (error_is_bad_image(err))
        return false;
    if (*failures < (int)COUNT_OF(pauses)) {
        clock_sleep(pauses[(*failures)++]);
        return true;
    }
    text_append(err->text, sizeof err->text,
                " (tried %d times); check the file and its storage, then run the same command "
                "again",
                *failures + 1);
    return false;
}

int retry_stat(const char *path, struct stat *status, struct prong_error *err)
{
    for (int failures = 0; stat(path, status) < 0;) {
        error_set_errno(err, "open", path);
        if (!retry_after_pause(&failures, err))
            return -1;
    }
    return 0;
}

static void reopen(const struct opened_file *file)
{
    struct stat now;
    int fresh = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fresh < 0)
        return;
    if (fstat(fresh, &now) == 0 && now.st_size == file->status.st_size &&
        now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec)
        dup3(fresh, file->fd, O_CLOEXEC);
    close(fresh);
}

int retry_read_at(const struct opened_file *file, void *bytes, size_t size, uint64_t offset,
                  struct prong_error *err)
{
    for (int failures = 0; file_read_at(file->fd, file->path, bytes, size, offset, err) < 0;) {
        if (!retry_after_pause(&failures, err))
            return -1;
        reopen(file);
    }
    return 0;
}
