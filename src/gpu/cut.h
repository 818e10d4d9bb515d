/* The cut: the point in a sample's work at which the CPU hands it to the GPU. */
#ifndef PRONG_GPU_CUT_H
#define PRONG_GPU_CUT_H

/* Under CUT_BEFORE_DECODE, an image that the GPU cannot decode is handed over after its decode. */
enum cut { CUT_AUTO, CUT_BEFORE_DECODE, CUT_AFTER_DECODE, CUT_AFTER_RESIZE, CUT_COUNT };

#endif
