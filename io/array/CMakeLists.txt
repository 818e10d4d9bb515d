prong_library(prong_array
  SOURCES
    hdf5_array.c
    hdf5_btree.c
    hdf5_dataset.c
    hdf5_file.c
    hdf5_filters.c
    hdf5_group.c
    hdf5_heap.c
    hdf5_index.c
    hdf5_messages.c
    hdf5_object.c
  LINK prong_base PkgConfig::DEFLATE)
