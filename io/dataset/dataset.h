/* A dataset of any kind: what it holds, and how a thread opens one of its images. */
#ifndef PRONG_IO_DATASET_DATASET_H
#define PRONG_IO_DATASET_DATASET_H

#include "io/dataset/change_tracker.h"
#include "io/dataset/containers.h"
#include "io/dataset/settings.h"
#include "io/decode/decoder.h"
#include "io/pack/pack.h"
#include "io/pack/tiled_source.h"
#include "src/base/log.h"

/* It is a scan, a pack, or a view: some samples of other datasets, with a catalog of its own. */
struct dataset {
    struct dataset_settings settings;
    char *path;
    const char *source; /* the folder that names are relative to: for a pack, the one packed */
    struct catalog catalog;
    struct array_kinds arrays; /* see arrays.h */
    const int64_t *array_rows; /* of ARRAY_FIELD, or NULL for images */

    struct pack *pack; /* NULL unless every sample lies in a pack */

    struct pack_index index; /* of a pack */

    struct scan scan;               /* of a scan */
    struct containers *containers;  /* NULL unless its samples lie within larger files */
    struct change_tracker *changes; /* NULL unless they are loose files */

    struct dataset *members; /* NULL unless it is a view */
    int member_count;
    const int64_t *refs; /* each sample's `sample_ref` */
    bool is_selection;   /* its members are the job's paths, and not the images of annotations */

    int64_t first_loss; /* for depth_loss.h */

    char *folder;
    struct buffer description;
    bool is_mapped;
    bool has_cache_lock; /* it is a cached pack, which stays while this descriptor is open */
    int cache_lock_fd;
};

/* `dataset_describe` for a pack, with none of the libraries that the other sources need. */
int dataset_describe_pack(const char *folder, struct buffer *description, struct prong_error *err);

bool dataset_is_pack(const uint8_t *description);

/* Takes ownership of the description (see source/describe.h). The settings' strings, except `path`,
 * must outlive the dataset. Close the dataset after a failure too. */
int dataset_open(struct dataset *dataset, const struct dataset_settings *settings,
                 struct buffer *description, struct prong_error *err);

/* The same for a description from mmap. */
int dataset_open_mapped(struct dataset *dataset, const struct dataset_settings *settings,
                        void *description, size_t size, struct prong_error *err);

void dataset_close(struct dataset *dataset);

/* The scan or pack that holds the image of sample `*id`, which becomes its id there. */
const struct dataset *dataset_stored(const struct dataset *dataset, int64_t *id);

/* The dataset of each of the job's paths, before `select`, `split` and `limit`. */
static inline int dataset_source_count(const struct dataset *dataset)
{
    return dataset->is_selection ? dataset->member_count : 1;
}

static inline struct dataset *dataset_source_at(const struct dataset *dataset, int index)
{
    return dataset->is_selection ? &dataset->members[index] : (struct dataset *)dataset;
}

/* The one of those that has sample `*id`, which becomes its id there. */
const struct dataset *dataset_source_of(const struct dataset *dataset, int64_t *id);

/* These return 1 with the record of the image or of its semantic mask, 0 if that does not lie in a
 * pack, or -1. */
int dataset_record(const struct dataset *dataset, int64_t id, struct record *record,
                   struct prong_error *err);
int dataset_mask_record(const struct dataset *dataset, int64_t id, struct record *record,
                        struct prong_error *err);

/* `pack_map` for every pack that holds its samples. */
void dataset_map_packs(struct dataset *dataset);

/* Whether any sample lies in a pack, and whether any is a loose file. */
bool dataset_has_packs(const struct dataset *dataset);
bool dataset_has_loose_files(const struct dataset *dataset);

/* A hash of the names, labels and classes. A pack has that of its source. */
uint64_t dataset_fingerprint(const struct dataset *dataset);

/* Where the image's file is, or was when it was packed: FILE#PART for one within a larger file. */
int dataset_file_path(const struct dataset *dataset, int64_t id, char *path,
                      struct prong_error *err);

/* Warns once if a loose file has been read twice and differed, and once if an image has lost its
 * range, bands or pages. */
void dataset_warn_of_change(const struct dataset *dataset, const struct logger *log);

/* One thread's state. Set `dataset` and `decoder.kernels`, and zero the rest. */
struct dataset_reader {
    const struct dataset *dataset;
    const struct dataset *stored; /* the scan or pack of the image that was last opened or read */
    struct decoder decoder;
    struct tiled_source tiled;
    struct memory_source raw;
    struct array_reader *arrays;
    struct buffer bytes;
    struct deferred_checks deferred;
    double decode_seconds; /* total time spent in opening, which decodes some formats whole */
};

/* For a scan: whether it holds raw pixels instead of image files. If so,
 * `entry` gets the kind and size that each image has as a record. */
bool dataset_holds_pixels(const struct dataset *dataset, struct pack_entry *entry);

/* `sample_file_read` for any dataset, and a sample that is not in a pack. */
int dataset_read_file(struct dataset_reader *reader, int64_t id, struct prong_error *err);

/* The source lasts until the next call. The message for a bad image is the bare reason. */
struct image_source *dataset_open_image(struct dataset_reader *reader, int64_t id,
                                        struct prong_error *err);

/* The same for one record of a pack. */
struct image_source *dataset_open_record(struct dataset_reader *reader, const struct record *record,
                                         struct prong_error *err);

/* Optional, and faster. Between the two, an image may come from a container that has changed, so
 * hand on no sample until the second has succeeded. */
void dataset_begin_reads(struct dataset_reader *reader);
int dataset_end_reads(struct dataset_reader *reader, struct prong_error *err);

void dataset_reader_free(struct dataset_reader *reader);

#endif
