/* Preloaded, this makes reading fail on the files whose paths contain a word of FAULT_PATH.
 *
 * FAULT_KIND   "open", "read", "short" for a read that ends early, or "stale" for a descriptor that
 *              never reads again
 * FAULT_SKIP   how many such calls succeed first
 * FAULT_COUNT  how many fail then; each adds a byte to the file FAULT_LOG */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool is_target(const char *path)
{
    for (const char *word = setting("FAULT_PATH"); *word;) {
        size_t length = strcspn(word, " ");
        if (memmem(path, strlen(path), word, length))
            return true;
        word += length + strspn(word + length, " ");
    }
    return false;
}

static bool strikes(const char *kind, const char *path)
{
    static atomic_long calls;
    if (strcmp(kind, setting("FAULT_KIND")) != 0 || !is_target(path))
        return false;
    long call = calls++ - strtol(setting("FAULT_SKIP"), NULL, 10);
    if (call < 0 || call >= strtol(setting("FAULT_COUNT"), NULL, 10))
        return false;
    int log = REAL(open)(setting("FAULT_LOG"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(log, "x", 1) != 1)
        abort();
    close(log);
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int open(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = va_arg(args, mode_t);
    va_end(args);
    if (!strikes("open", path))
        return REAL(open)(path, flags, mode);
    errno = EIO;
    return -1;
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    /* pread leaves a descriptor's position alone, so that can mark it as stale. */
    const off_t stale = 12345;
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strikes("short", path))
        return 0;
    if (strikes("stale", path))
        lseek(fd, stale, SEEK_SET);
    bool is_stale = lseek(fd, 0, SEEK_CUR) == stale;
    if (!is_stale && !strikes("read", path))
        return REAL(pread)(fd, bytes, size, offset);
    errno = is_stale ? ESTALE : EIO;
    return -1;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
