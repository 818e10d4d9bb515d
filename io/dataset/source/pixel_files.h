/* Files of raw pixels: CIFAR's binary batches, and the IDX files of MNIST and similar datasets.
 * Plain ones are read in place. The pixels of gzipped ones are stored in the scan. */
#ifndef PRONG_IO_DATASET_SOURCE_PIXEL_FILES_H
#define PRONG_IO_DATASET_SOURCE_PIXEL_FILES_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"

enum { CIFAR_SIDE = 32, CIFAR_PIXEL_BYTES = 3 * CIFAR_SIDE * CIFAR_SIDE };

/* `format` is FORMAT_CIFAR10 or FORMAT_CIFAR100. */
int cifar_scan(const struct file_set *files, enum dataset_format format,
               const struct dataset_settings *settings, struct scan_builder *builder,
               struct prong_error *err);

int idx_scan(const struct file_set *files, const struct dataset_settings *settings,
             struct scan_builder *builder, struct prong_error *err);

#endif
