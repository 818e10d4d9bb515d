cmake_minimum_required(VERSION 3.20)
project(prong VERSION 0.1.0 LANGUAGES C)

option(PRONG_TESTS "Build the unit tests" OFF)
option(PRONG_WERROR "Treat warnings as errors" OFF)
option(PRONG_CORE_ONLY "Build only the pixel code, which needs no library but headers" OFF)
option(PRONG_CSD_ONLY "Build only the agent prong-csd, which needs no MPI or HDF5" OFF)
set(PRONG_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Dependencies.cmake)

# Everything that decides a sample's bytes, and needs no library to link.
add_library(prong_core STATIC
  io/catalog.c
  io/class_folders.c
  io/decode/huffman.c
  io/decode/tile_strips.c
  io/pack/index.c
  io/pack/pack.c
  io/pack/part.c
  io/pack/record.c
  io/pack/tiled_crop.c
  io/pack/tiled_encode.c
  io/pack/tiled_source.c
  src/base/buffer.c
  src/base/error.c
  src/base/files.c
  src/base/hash.c
  src/base/image.c
  src/base/text.c
  src/job/fields.c
  src/job/node.c
  src/kernels/kernels.c
  src/kernels/plain.c
  src/plan/plan.c
  src/recipe/ops/center_crop.c
  src/recipe/ops/normalize.c
  src/recipe/ops/random_crop.c
  src/recipe/ops/random_flip.c
  src/recipe/ops/random_resized_crop.c
  src/recipe/ops/resize.c
  src/recipe/random.c
  src/recipe/recipe.c
  src/recipe/step.c
  src/render/render.c
  src/render/store.c
  src/render/taps.c)
target_include_directories(prong_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(prong_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${RANDOM123_INCLUDE_DIR})
target_link_libraries(prong_core PUBLIC m)
include(cmake/Kernels.cmake)

if(NOT PRONG_CORE_ONLY)
  # From a job file and a dataset to samples, with no MPI or HDF5.
  add_library(prong_samples STATIC
    io/dataset.c
    io/decode/baseline.c
    io/decode/decoder.c
    io/decode/jpeg.c
    io/decode/jpeg_session.c
    io/decode/png.c
    io/pack/transcode.c
    src/csd/settings.c
    src/csd/spool.c
    src/job/job.c
    src/job/phases.c
    src/job/yaml_tree.c
    src/render/sampler.c
    src/stream/settings.c)
  target_link_libraries(prong_samples PUBLIC prong_core JPEG::JPEG PNG::PNG PkgConfig::YAML)
endif()

if(NOT PRONG_CORE_ONLY AND NOT PRONG_CSD_ONLY)
  add_executable(prong
    io/output/folder.c
    io/output/hdf5_rows.c
    io/output/json.c
    io/output/manifest.c
    io/output/segment.c
    io/output/segment_check.c
    io/output/segment_format.c
    mpi/agree.c
    mpi/core_share.c
    mpi/placement.c
    mpi/queue.c
    mpi/rounds.c
    mpi/shared_folder.c
    mpi/startup.c
    src/commands/explain.c
    src/commands/load_job.c
    src/commands/main.c
    src/commands/pack.c
    src/commands/run.c
    src/commands/status.c
    src/commands/verify.c
    src/packing/cache.c
    src/packing/packer.c
    src/packing/part_crew.c
    src/run/bad_files.c
    src/run/claims.c
    src/run/console.c
    src/run/costs.c
    src/run/meter.c
    src/run/legs.c
    src/run/rank.c
    src/run/read_ahead.c
    src/run/report.c
    src/run/shard_lists.c
    src/run/staging.c
    src/run/work.c
    src/run/workers.c
    src/stream/cursors.c
    src/stream/heartbeat.c
    src/stream/window.c)
  target_compile_definitions(prong PRIVATE PRONG_VERSION="${PROJECT_VERSION}")
  target_link_libraries(prong PRIVATE
    prong_samples MPI::MPI_C HDF5::HDF5 PkgConfig::HWLOC PkgConfig::JANSSON Threads::Threads)

  # Libraries from modules or conda stay findable once the program is installed.
  set_target_properties(prong PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS prong)
  install(DIRECTORY jobs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/prong/jobs
          FILES_MATCHING PATTERN "*.yaml" PATTERN "__pycache__" EXCLUDE)
  install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

if(PRONG_TESTS)
  enable_testing()
endif()

if(NOT PRONG_CORE_ONLY)
  include(cmake/Csd.cmake)
endif()
if(PRONG_CSD_ONLY)
  return()
endif()

include(cmake/Gpu.cmake)

if(PRONG_TESTS)
  add_subdirectory(tests)
endif()
