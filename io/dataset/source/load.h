/* From a job's dataset settings to an open dataset: its paths, joined, and what is selected of
 * them. */
#ifndef PRONG_IO_DATASET_SOURCE_LOAD_H
#define PRONG_IO_DATASET_SOURCE_LOAD_H

#include "io/dataset/dataset.h"

/* Processes that load a dataset together. Only the root looks at the file system. All of them make
 * the same calls, which fail on all or on none. */
struct load_peers {
    bool is_root;
    int (*agree)(void *context, int result, struct prong_error *err);
    /* Gives all the root's description: in their buffers, or in `description->size` bytes from mmap
     * if it sets `*mapped`. */
    int (*share)(void *context, struct buffer *description, void **mapped, struct prong_error *err);
    void *context;
};

/* `peers` is NULL for a process on its own. The settings' strings must outlive the dataset, which
 * must start as zeros. Close it after a failure too. */
int dataset_load(struct dataset *dataset, const struct dataset_settings *settings,
                 const struct load_peers *peers, const struct logger *log, struct prong_error *err);

int dataset_path_count(const struct dataset_settings *settings);

/* Whether the settings have several paths, `select`, `split` or `limit`. */
bool dataset_has_selection(const struct dataset_settings *settings);

/* `class_folders_check_outside` for each of the paths. */
int dataset_check_outside(const struct dataset_settings *settings, const char *folder,
                          struct prong_error *err);

#endif
