prong_library(prong_dataset
  SOURCES
    array_image.c
    array_origin.c
    arrays.c
    change_tracker.c
    coding.c
    containers.c
    dataset.c
    default_cache.c
    depth_loss.c
    field_specs.c
    image_sizes.c
    instance_mask.c
    label_origin.c
    mask_reader.c
    mask_record.c
    object_row.c
    page_cache.c
    parquet_encodings.c
    repeats.c
    sample_file.c
    scan.c
    settings.c
    stamps.c
    target_kinds.c
    target_reader.c
    view.c
  LINK prong_config prong_pack)

# The CSD's agent reads only packs, and so needs none of the libraries that scanning does.
if(PRONG_BUILDS_LIBRARY)
  target_sources(prong_dataset PRIVATE codecs.c scanned_array.c)
  target_link_libraries(prong_dataset PUBLIC
    prong_array PkgConfig::DEFLATE PkgConfig::ZSTD ${SNAPPY_LIBRARY})
  target_include_directories(prong_dataset SYSTEM PUBLIC ${SNAPPY_INCLUDE_DIR})
  add_subdirectory(source)
else()
  target_sources(prong_dataset PRIVATE no_codecs.c)
endif()
