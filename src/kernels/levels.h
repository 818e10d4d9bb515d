/* Each level lives in a file compiled for its instruction set, and replaces entries of the table.
 */
#ifndef PRONG_KERNELS_LEVELS_H
#define PRONG_KERNELS_LEVELS_H

#include "src/kernels/kernels.h"

void kernels_add_plain(struct kernels *kernels);
void kernels_add_avx2(struct kernels *kernels);
void kernels_add_avx512(struct kernels *kernels);
void kernels_add_avx512icl(struct kernels *kernels);
void kernels_add_neon(struct kernels *kernels);

#endif
