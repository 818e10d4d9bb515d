#include "io/output/segment_replace.h"

#include "io/output/output_file.h"
#include "src/base/activity.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { STEP_BYTES = 16 << 20 };

/* Frees the old file's room as it goes, since a window may have been sized to fill its disk. The
 * holes in slots that are not full stay holes. */
static int move_bytes(int from, int to, const char *path, struct prong_error *err)
{
    off_t size = lseek(from, 0, SEEK_END);
    if (size < 0 || ftruncate(to, size) < 0)
        return fail_to_write(path, err);
    for (off_t start = 0; (start = lseek(from, start, SEEK_DATA)) >= 0;) {
        activity_long("copying", path);
        off_t end = lseek(from, start, SEEK_HOLE), done = start;
        if (end < 0 || lseek(to, start, SEEK_SET) < 0 ||
            TEMP_FAILURE_RETRY(sendfile(to, from, &done, (size_t)MIN(end - start, STEP_BYTES))) <=
                0)
            return fail_to_write(path, err);
        fallocate(from, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, done - start);
        start = done;
    }
    return errno != ENXIO || fsync(to) < 0 ? fail_to_write(path, err) : 0;
}

int segment_replace(const char *output, const struct schedule *schedule,
                    struct segment_location location, const struct kernels *kernels,
                    struct prong_error *err)
{
    char path[PATH_MAX];
    if (segment_partial_path(path, output, location, err) < 0)
        return -1;
    int old = open(path, O_RDWR | O_CLOEXEC);
    if (old < 0)
        return fail_errno(err, "open", path);
    int new = unlink(path) < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int result = new < 0 ? fail_errno(err, "replace", path) : move_bytes(old, new, path, err);
    if (new >= 0 && close(new) < 0 && result == 0)
        result = fail_to_write(path, err);
    close(old);
    return result < 0 ? -1 : segment_check_file(path, schedule, location, kernels, err);
}
