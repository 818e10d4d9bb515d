/* The kernels of each instruction set (isa) live in a file that is compiled for it. These functions
 * put them in the table, in place of slower ones. */
#ifndef PRONG_PIXEL_ISAS_H
#define PRONG_PIXEL_ISAS_H

#include "src/pixel/kernels.h"

void kernels_add_plain(struct kernels *kernels);
void kernels_add_plain_stages(struct kernels *kernels);
void kernels_add_tensor_stages(struct kernels *kernels);
void kernels_add_avx2(struct kernels *kernels);
void kernels_add_avx512(struct kernels *kernels);
void kernels_add_avx512icl(struct kernels *kernels);
void kernels_add_neon(struct kernels *kernels);

/* The plain C warp. Every isa uses it for the running sums of WARP_SUMMED. */
void plain_warp(const struct stage_work *work);

#endif
