/* Remembers the first image that lost something in becoming 8-bit RGB. Thread-safe. */
#ifndef PRONG_IO_DATASET_DEPTH_LOSS_H
#define PRONG_IO_DATASET_DEPTH_LOSS_H

#include "io/dataset/dataset.h"

/* `losses` is that of the decoder that opened the image. A job that sets dataset.depth has chosen
 * already, and then nothing is noted. */
void depth_loss_note(const struct dataset *dataset, int64_t id, int losses);

/* Warns of it, once. */
void depth_loss_warn(const struct dataset *dataset, const struct logger *log);

#endif
