# The sources of a dataset, and the pack.
prong_sources(prong_core
  io/bulk.c
  io/catalog.c
  io/pack/index.c
  io/pack/pack.c
  io/pack/part.c
  io/pack/record.c
  io/pack/tiled_crop.c
  io/pack/tiled_encode.c
  io/pack/tiled_source.c
  io/retry.c)
prong_sources(prong_samples
  io/containers.c
  io/dataset.c
  io/scan.c
  src/job/dataset_keys.c)

# Finding the samples. The CSD's agent reads only packs, and so needs none of these libraries.
set(scan_sources
  io/class_folders.c
  io/parallel.c
  io/source/byte_file.c
  io/source/class_list.c
  io/source/containment.c
  io/source/describe.c
  io/source/formats.c
  io/source/labeler.c
  io/source/list_file.c
  io/source/list_layout.c
  io/source/list_paths.c
  io/source/names.c
  io/source/pattern.c
  io/source/pixel_files.c
  io/source/saved_scan.c
  io/source/table.c
  io/source/tar_members.c
  io/source/tar_shards.c
  io/source/text_file.c
  io/source/webdataset.c
  io/stamps.c)
set(scan_libraries PkgConfig::ARCHIVE PkgConfig::JANSSON ZLIB::ZLIB Threads::Threads)
if(TARGET prong)
  add_library(prong_scans STATIC ${scan_sources})
  target_link_libraries(prong_scans PUBLIC prong_samples ${scan_libraries})
  target_link_libraries(prong PRIVATE prong_scans)
endif()

prong_sources(prong
  mpi/node_bytes.c
  mpi/shared_dataset.c
  src/commands/pack.c
  src/packing/cache.c
  src/packing/packer.c
  src/packing/part_crew.c)

prong_unit_test(catalog PORTABLE)
prong_unit_test(pack_index PORTABLE)
prong_unit_test(tiled PORTABLE)
prong_fuzzer(pack 200000)

# These write each input to a file, so a long run is quickest in a folder on tmpfs. With FUZZ for
# tests/fuzz of the build:
#   mkdir -p corpus && $FUZZ/fuzz_text corpus $FUZZ/seeds/text -max_total_time=600 -len_control=0
prong_fuzzer(text 4000)
prong_fuzzer(source 4000)
if(PRONG_FUZZES)
  add_library(prong_scans_fuzzed OBJECT ${scan_sources} tests/fuzz/source_input.c)
  target_link_libraries(prong_scans_fuzzed PUBLIC prong_fuzzed ${scan_libraries})
  target_link_libraries(fuzz_text PRIVATE prong_scans_fuzzed)
  target_link_libraries(fuzz_source PRIVATE prong_scans_fuzzed)
  add_executable(make_source_seeds tests/fuzz/make_source_seeds.c)
  target_link_libraries(make_source_seeds PRIVATE prong_samples PkgConfig::ARCHIVE)
  set(seeds ${PROJECT_BINARY_DIR}/tests/fuzz/seeds)
  add_custom_command(OUTPUT ${seeds}/source.stamp DEPENDS make_source_seeds
    COMMAND make_source_seeds ${seeds}
    COMMAND ${CMAKE_COMMAND} -E touch ${seeds}/source.stamp)
  add_custom_target(source_seeds DEPENDS ${seeds}/source.stamp)
  add_dependencies(fuzz_seeds source_seeds)
endif()
