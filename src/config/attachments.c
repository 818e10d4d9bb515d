#include "src/config/attachments.h"

#include "src/base/files.h"

#include <stdlib.h>
#include <string.h>

static bool find(const struct buffer *bundle, const char *name, struct attachment *file)
{
    uint64_t size;
    for (size_t at = 0; bundle->size - at > sizeof size; at += size) {
        memcpy(&size, bundle->data + at, sizeof size);
        at += sizeof size;
        const char *stored_name = (const char *)bundle->data + at;
        at += strnlen(stored_name, bundle->size - at) + 1;
        if (at > bundle->size || size > bundle->size - at)
            return false;
        if (strcmp(stored_name, name) == 0) {
            *file = (struct attachment){.bytes = bundle->data + at, .size = size};
            return true;
        }
    }
    return false;
}

static int add(struct buffer *bundle, const char *name, const struct buffer *contents,
               struct prong_error *err)
{
    uint64_t size = contents->size;
    size_t at = bundle->size, name_bytes = strlen(name) + 1;
    if (at + sizeof size + name_bytes + size > MAX_ATTACHED_BYTES)
        return fail_with(err, "with %s, the files that the job names pass the limit of %d MiB",
                         name, MAX_ATTACHED_BYTES >> 20);
    if (buffer_append(bundle, NULL, sizeof size + name_bytes + size, err) < 0)
        return -1;
    memcpy(bundle->data + at, &size, sizeof size);
    memcpy(bundle->data + at + sizeof size, name, name_bytes);
    memcpy(bundle->data + at + sizeof size + name_bytes, contents->data, size);
    return 0;
}

static int read_file(struct buffer *bundle, const char *name, struct prong_error *err)
{
    const char *home = strncmp(name, "~/", 2) == 0 ? getenv("HOME") : NULL;
    char path[PATH_MAX];
    struct buffer contents = {0};
    int result = path_format(path, err, "%s%s", home ? home : "", home ? name + 1 : name);
    if (result == 0)
        result = file_read(path, MAX_ATTACHED_BYTES, &contents, err);
    if (result == 0)
        result = add(bundle, name, &contents, err);
    buffer_free(&contents);
    return result;
}

int attachments_get(struct attachments *attachments, const char *name, struct attachment *file,
                    struct prong_error *err)
{
    if (!attachments->is_closed && !find(&attachments->bundle, name, file) &&
        read_file(&attachments->bundle, name, err) < 0)
        return -1;
    if (!find(&attachments->bundle, name, file))
        return fail_with(err, "%s did not come with the job", name);
    return 0;
}

void attachments_free(struct attachments *attachments)
{
    buffer_free(&attachments->bundle);
}
