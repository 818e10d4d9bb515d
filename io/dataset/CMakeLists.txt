prong_library(prong_dataset
  SOURCES
    change_tracker.c
    containers.c
    dataset.c
    field_specs.c
    image_sizes.c
    instance_mask.c
    label_origin.c
    mask_reader.c
    mask_record.c
    object_row.c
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
  add_subdirectory(source)
endif()
