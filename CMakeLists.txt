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
add_library(prong_core STATIC)
target_include_directories(prong_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(prong_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${RANDOM123_INCLUDE_DIR})
target_link_libraries(prong_core PUBLIC m)
include(cmake/Kernels.cmake)

if(NOT PRONG_CORE_ONLY)
  # From a job file and a dataset to samples, with no MPI or HDF5.
  add_library(prong_samples STATIC)
  target_link_libraries(prong_samples PUBLIC prong_core PkgConfig::YAML)
endif()

if(NOT PRONG_CORE_ONLY AND NOT PRONG_CSD_ONLY)
  add_executable(prong)
  target_compile_definitions(prong PRIVATE PRONG_VERSION="${PROJECT_VERSION}")
  target_link_libraries(prong PRIVATE
    prong_samples MPI::MPI_C HDF5::HDF5 PkgConfig::HWLOC PkgConfig::JANSSON Threads::Threads)
endif()

include(cmake/Parts.cmake)
include(cmake/Recipes.cmake)
include(cmake/Images.cmake)
include(cmake/Datasets.cmake)
include(cmake/Segments.cmake)
include(cmake/Runtime.cmake)
include(cmake/Commands.cmake)
include(cmake/Convolve.cmake OPTIONAL)
if(NOT PRONG_CORE_ONLY)
  include(cmake/Csd.cmake)
endif()
if(NOT PRONG_CSD_ONLY)
  include(cmake/Gpu.cmake)
endif()
include(cmake/Package.cmake)

if(PRONG_TESTS AND NOT PRONG_CSD_ONLY)
  add_subdirectory(tests)
endif()
