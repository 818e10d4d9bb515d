/* What a job finds out about its image files as it meets them. Any thread may note a file. */
#ifndef PRONG_IO_OUTPUT_FILE_NOTES_H
#define PRONG_IO_OUTPUT_FILE_NOTES_H

#include "io/output/bad_files.h"
#include "src/engine/sampler.h"

struct file_notes {
    struct bad_files bad;
    struct bitset oriented; /* the ids whose EXIF orientation is not upright */
};

/* As `bad_files_open`. Close the notes after a failure too. */
int file_notes_open(struct file_notes *notes, const struct rank *rank, struct prong_error *err);
void file_notes_close(struct file_notes *notes);

/* Notes the sampler's image, and the bad one that it replaces if there is one. */
int file_notes_add_sample(struct file_notes *notes, const struct sampler *sampler,
                          struct prong_error *err);

/* Ignores an id that the dataset lacks, as it may come from a CSD. */
void file_notes_add_orientation(struct file_notes *notes, int64_t id, int orientation);

/* Collective, once the workers have stopped. */
int64_t file_notes_count_oriented(struct file_notes *notes);

#endif
