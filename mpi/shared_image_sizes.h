/* The ranks share the work of reading every image's size. */
#ifndef PRONG_MPI_SHARED_IMAGE_SIZES_H
#define PRONG_MPI_SHARED_IMAGE_SIZES_H

#include "io/dataset/dataset.h"

#include <mpi.h>

/* Collective, and fails on all ranks or on none. The caller frees the sizes, which are by id. */
struct extent *shared_image_sizes(const struct dataset *dataset, MPI_Comm comm,
                                  const struct logger *log, struct prong_error *err);

#endif
