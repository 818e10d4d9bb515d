/* Each level lives in a file compiled for its instruction set, and replaces entries of the table.
 */
#ifndef PRONG_PIXEL_ISAS_H
#define PRONG_PIXEL_ISAS_H

#include "src/pixel/kernels.h"

void kernels_add_plain(struct kernels *kernels);
void kernels_add_plain_stages(struct kernels *kernels);
void kernels_add_avx2(struct kernels *kernels);
void kernels_add_avx512(struct kernels *kernels);
void kernels_add_avx512icl(struct kernels *kernels);
void kernels_add_neon(struct kernels *kernels);

/* Every level leaves the running sums of WARP_SUMMED to this. */
void plain_warp(const struct stage_work *work);

#endif
