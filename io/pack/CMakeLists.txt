prong_library(prong_pack
  SOURCES
    catalog.c
    index.c
    pack.c
    part.c
    record.c
    tiled_crop.c
    tiled_encode.c
    tiled_source.c
  LINK prong_decode)

if(NOT PRONG_CORE_ONLY)
  target_sources(prong_pack PRIVATE transcode.c)
endif()
