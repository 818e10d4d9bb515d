/* A sample's semantic mask: a PNG file, a member of its shard, or a record in a pack. */
#ifndef PRONG_IO_DATASET_MASK_READER_H
#define PRONG_IO_DATASET_MASK_READER_H

#include "io/dataset/dataset.h"
#include "io/dataset/mask_record.h"

/* As text, a row is the file's name within dataset.masks. As bytes, it is the `struct
 * sample_location` of a member. It is empty for a sample that has no mask. */
#define MASK_FIELD ".mask"

/* One thread's state. Starts as zeros. */
struct mask_reader {
    struct extent size; /* of the open mask */

    struct array_source *array; /* NULL unless the dataset holds arrays */
    bool is_packed;
    struct record record;
    struct mask_record_scratch scratch;
    struct buffer file;
    struct decoder decoder;
};

/* A mask that is missing or bad is an error of the dataset, and not a bad image. The caller adds
 * the image's name. */
int mask_reader_open(struct mask_reader *mask, struct dataset_reader *reader, int64_t id,
                     struct prong_error *err);

/* Fails unless the open mask has the size of its image. */
int mask_reader_check_size(const struct mask_reader *mask, const struct dataset_reader *reader,
                           int64_t id, struct extent image, struct prong_error *err);

/* As `mask_record_decode`, for the open mask. */
int mask_reader_decode(struct mask_reader *mask, struct region region, uint16_t *out,
                       struct prong_error *err);

void mask_reader_free(struct mask_reader *mask);

/* Fails, naming one, if samples have no mask. The dataset must have MASK_FIELD. */
int masks_check_present(const struct dataset *dataset, struct prong_error *err);

/* Makes a mask's record for a pack. `entry` comes as the image's, and becomes the mask's. */
int mask_make_record(struct dataset_reader *reader, int64_t id, struct buffer *out,
                     struct pack_entry *entry, struct prong_error *err);

/* Hashes the size and time of a mask's file. It is 0 for a mask that has no file of its own. */
int mask_stamp(const struct dataset *dataset, int64_t id, uint64_t *stamp, struct prong_error *err);

/* Hashes the files of up to 64 masks, evenly spaced, into a stamp. Two sets of masks for the same
 * images often have the same names. */
int masks_extend_content_stamp(const struct dataset *dataset, uint64_t *stamp,
                               struct prong_error *err);

/* A packed image's size, as stored or turned upright. EXIF's orientations from 5 on transpose. */
static inline struct extent packed_image_size(const struct pack_entry *entry, bool is_upright)
{
    int width = (int)entry->width, height = (int)entry->height;
    return is_upright && entry->orientation >= 5 ? (struct extent){height, width}
                                                 : (struct extent){width, height};
}

/* For the end of a message: how EXIF orientation may explain why `stated` is not the size that the
 * job sees. It may be empty. */
const char *orientation_advice(const struct dataset *dataset, struct extent stated,
                               struct extent image);

#endif
