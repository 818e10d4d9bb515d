# The convolve op's weights and its kernels on the CPU.
prong_sources(prong_core
  src/convolve/convolution.c
  src/convolve/load.c
  src/convolve/npy.c
  src/convolve/plain.c
  src/job/attachments.c)
