prong_library(prong_array
  SOURCES
    array_file.c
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
    npy_array.c
    stored_array.c
    tiff_array.c
    tiff_description.c
  LINK prong_decode PkgConfig::DEFLATE)
