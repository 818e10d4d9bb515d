#ifndef PRONG_GPU_CUT_H
#define PRONG_GPU_CUT_H

/* Where the CPU hands a sample to the GPU. A file that the GPU cannot decode goes after_decode. */
enum cut { CUT_AUTO, CUT_BEFORE_DECODE, CUT_AFTER_DECODE, CUT_AFTER_RESIZE, CUT_COUNT };

#endif
