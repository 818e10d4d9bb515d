prong_library(prong_packing
  SOURCES
    cache.c
    packer.c
    part_workers.c
  LINK prong_output)
