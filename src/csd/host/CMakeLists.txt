prong_library(prong_csd_host
  SOURCES
    drive.c
    link.c
    partition.c
    process.c
    spool_reader.c
  LINK prong_csd prong_packing)
