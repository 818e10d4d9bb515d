prong_library(prong_pack
  SOURCES
    array_kinds.c
    array_record.c
    catalog.c
    cell_number.c
    field_builder.c
    field_table.c
    index.c
    mask_record.c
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
