prong_library(prong_dataset
  SOURCES
    containers.c
    dataset.c
    scan.c
    settings.c
    stamps.c
  LINK prong_config prong_pack)

# The CSD's agent reads only packs, and so needs none of the libraries that scanning does.
if(PRONG_BUILDS_LIBRARY)
  add_subdirectory(source)
endif()
