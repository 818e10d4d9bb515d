/* Which axes of a file's array are which, and whether the first counts samples. */
#ifndef PRONG_IO_DATASET_SOURCE_ARRAY_AXES_H
#define PRONG_IO_DATASET_SOURCE_ARRAY_AXES_H

#include "io/array/array_file.h"

/* `given` is dataset.axes, or NULL. They are guessed only where one reading is plausible.
 * `is_alone` says that the dataset has no other file. */
int array_axes_choose(const struct array_file *file, const char *given, bool is_alone,
                      struct array_axes *axes, struct prong_error *err);

/* Finds axes under which a file's array has the depth, height and width of `input`. */
bool array_axes_of_target(const struct array_file *file, struct array_axes input_axes,
                          struct array_shape input, struct array_axes *axes,
                          struct array_shape *shape);

#endif
