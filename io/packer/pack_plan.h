/* Decides which parts of a pack can be kept, and which are to be written. */
#ifndef PRONG_IO_PACKER_PACK_PLAN_H
#define PRONG_IO_PACKER_PACK_PLAN_H

#include "io/dataset/stamps.h"
#include "io/packer/reuse.h"

/* Plain data, which rank 0 broadcasts. */
struct pack_plan {
    bool is_complete;
    struct dataset_stamps stamps;
    struct earlier_pack earlier;
    int64_t generation, part_samples, missing_count, missing_samples;
    int16_t missing[PACK_MAX_PARTS];
};

/* The caller sets the members down to `log`, zeroes the rest, and frees `entries` and
 * `notes`. */
struct pack_planner {
    const struct dataset *dataset;
    struct dataset_stamps stamps;
    const char *folder;
    int ranks;
    bool is_cached;              /* the folder's name stands for the source and its stamps */
    bool may_drop_images;        /* in an update */
    struct earlier_pack earlier; /* for a cache; an update finds its own */
    const struct logger *log;

    struct pack_plan plan;
    struct pack_index index; /* with no entries */
    struct buffer entries;   /* by id; those of the parts that are kept are filled in */
    struct buffer notes;
    char source[PATH_MAX], parts_folder[PATH_MAX], index_path[PATH_MAX], unfinished_path[PATH_MAX];
    bool index_is_damaged, discards_parts;
    /* The folder holds a finished pack of the source as it was. That stays whole until its index is
     * replaced, since the new parts go into a folder of their own. */
    bool is_update;
};

/* Fills in the plan, and writes nothing. Fails for a finished pack of another source. */
int pack_planner_survey(struct pack_planner *planner, struct prong_error *err);

/* For the holder of the folder's lease, after a survey that found work to do. Marks the pack, or
 * its update, as unfinished. */
int pack_planner_begin(const struct pack_planner *planner, struct prong_error *err);

#endif
