#include "src/run/bad_files.h"

#include "src/run/console.h"

#include <string.h>

int bad_files_insert(struct buffer *list, const struct bad_file *file, struct prong_error *err)
{
    size_t count = list->size / sizeof *file, low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int64_t id = ((const struct bad_file *)list->data)[middle].id;
        if (id == file->id)
            return 0;
        if (id < file->id)
            low = middle + 1;
        else
            high = middle;
    }
    if (buffer_append(list, NULL, sizeof *file, err) < 0)
        return -1;
    struct bad_file *place = (struct bad_file *)list->data + low;
    memmove(place + 1, place, (count - low) * sizeof *file);
    *place = *file;
    return 0;
}

int bad_files_add(struct bad_files *files, const struct dataset *dataset, int64_t id,
                  const char *reason, int64_t epoch, struct prong_error *err)
{
    struct bad_file file = {.id = id};
    snprintf(file.reason, sizeof file.reason, "%.*s", (int)sizeof file.reason - 1, reason);
    if (epoch == files->epoch_to_name)
        say("warning: %s/%s: bad image: %s; another stands in for it, with valid = 0",
            dataset->source, catalog_name(&dataset->catalog, file.id), file.reason);
    pthread_mutex_lock(&files->lock);
    int result = bad_files_insert(&files->list, &file, err);
    pthread_mutex_unlock(&files->lock);
    return result;
}

int bad_files_note(struct bad_files *files, const struct sampler *sampler, int64_t epoch,
                   struct prong_error *err)
{
    if (sampler->facts.valid)
        return 0;
    return bad_files_add(files, sampler->reader.dataset, sampler->bad_id, sampler->bad_reason.text,
                         epoch, err);
}
