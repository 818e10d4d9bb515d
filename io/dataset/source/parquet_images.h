/* Finds where each row's image lies in a Parquet file, without reading the images. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_IMAGES_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_IMAGES_H

#include "io/dataset/source/parquet_footer.h"

/* One that is known to be null has a location of no bytes. */
struct parquet_image {
    struct sample_location location; /* with no `file` */
    struct coding coding;
};

/* Adds a struct parquet_image to `images` for each row of a column of byte arrays. */
int parquet_images_locate(struct parquet_file *file, const struct parquet_column *column,
                          struct buffer *images, struct prong_error *err);

#endif
