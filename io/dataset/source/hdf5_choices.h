/* Which datasets of an HDF5 file a job means, and what it should be told about them. */
#ifndef PRONG_IO_DATASET_SOURCE_HDF5_CHOICES_H
#define PRONG_IO_DATASET_SOURCE_HDF5_CHOICES_H

#include "io/array/hdf5_dataset.h"
#include "io/dataset/scan.h"
#include "io/dataset/settings.h"

enum { HDF5_NAME_BYTES = 256 };

/* dataset.image_field, or else the dataset that clearly holds the samples. If none does, it fails
 * with a list of them. */
int hdf5_choose_images(struct hdf5_file *file, const struct dataset_settings *settings,
                       char name[HDF5_NAME_BYTES], struct prong_error *err);

/* For a job that says nothing of labels. Returns 1 if just one dataset beside `images` has a name
 * such as "labels", or else 0, or -1. */
int hdf5_choose_labels(struct hdf5_file *file, const char *images,
                       const struct dataset_settings *settings, char name[HDF5_NAME_BYTES],
                       struct prong_error *err);

/* Warns of NetCDF attributes that are not applied, of chunks that make reading slow, and of
 * targets that `settings` does not name. `is_stacked` says that the first axis counts samples. */
int hdf5_warn(struct hdf5_file *file, const char *images, bool is_stacked,
              const struct dataset_settings *settings, struct scan_builder *builder,
              struct prong_error *err);

/* Warns of the same attributes in a mask, a second view or a table of numbers. */
int hdf5_warn_of_target(struct hdf5_file *file, const char *name,
                        const struct hdf5_dataset *dataset, struct scan_builder *builder,
                        struct prong_error *err);

#endif
