/* Array samples in a batch. The host uploads the elements under the crop as they are stored, and
 * the device converts them and runs the passes. Masks stay on the CPU. */
#ifndef PRONG_GPU_BATCH_ARRAYS_H
#define PRONG_GPU_BATCH_ARRAYS_H

#include "src/gpu/batch_builder.h"

/* One array of a sample: any but a mask. */
struct batch_array {
    struct array_source *source;
    struct array_form form;
    size_t offset; /* of its result in the sample's slot, aligned to its values */
};

/* What a sample needs of a stream's memory, besides its slot. */
struct array_usage {
    size_t upload, scratch, tasks;
};

/* Looks only at the sources' shapes and formats. */
int batch_measure_arrays(const struct array_steps *steps, const struct batch_array *arrays,
                         int count, struct array_usage *usage, struct prong_error *err);

/* Adds a sample and reads its sources, one after the other. Returns as `batch_add` does. */
int batch_add_arrays(struct batch_builder *builder, const struct array_steps *steps,
                     const struct batch_array *arrays, int count, struct prong_error *err);

#endif
