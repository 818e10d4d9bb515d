#include "io/dataset/depth_loss.h"

/* Otherwise `first_loss` holds an id above the flags. */
enum { NONE = 0, WARNED = -1, FLAG_BITS = 3 };

/* The dataset is shared as const, and this is all of it that threads change. */
static int64_t *first_loss(const struct dataset *dataset)
{
    return (int64_t *)&dataset->first_loss;
}

void depth_loss_note(const struct dataset *dataset, int64_t id, int losses)
{
    if (losses && dataset->settings.depth == DEPTH_AUTO)
        __sync_bool_compare_and_swap(first_loss(dataset), NONE, id << FLAG_BITS | losses);
}

void depth_loss_warn(const struct dataset *dataset, const struct logger *log)
{
    static const char *const lost[1 << FLAG_BITS] = {
        [LOSES_RANGE] = "range",
        [LOSES_BANDS] = "further bands",
        [LOSES_PAGES] = "further pages",
        [LOSES_RANGE | LOSES_BANDS] = "range and further bands",
        [LOSES_RANGE | LOSES_PAGES] = "range and further pages",
        [LOSES_BANDS | LOSES_PAGES] = "further bands and pages",
        [LOSES_RANGE | LOSES_BANDS | LOSES_PAGES] = "range, and further bands and pages"};
    int64_t loss = __atomic_load_n(first_loss(dataset), __ATOMIC_RELAXED);
    if (loss <= NONE || !__sync_bool_compare_and_swap(first_loss(dataset), loss, WARNED))
        return;
    char path[PATH_MAX];
    struct prong_error ignored;
    int64_t id = loss >> FLAG_BITS;
    dataset_file_path(dataset, id, path, &ignored);
    bool is_packed = dataset_stored(dataset, &id)->pack && !dataset->settings.cache &&
                     !dataset->settings.is_cache;
    log_warning(log,
                "%s loses its %s in becoming 8-bit RGB, and so may other images; to keep the exact "
                "values of a PNG or TIFF, %s dataset.depth: full, or else set dataset.depth: 8",
                path, lost[loss % (1 << FLAG_BITS)], is_packed ? "make the pack with" : "set");
}
