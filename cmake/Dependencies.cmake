# docs/install.md says where to get each of these.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_package(Threads REQUIRED)
if(PRONG_CORE_ONLY)
  return()
endif()

find_package(PNG REQUIRED)
find_package(GIF 5 REQUIRED)

find_package(JPEG REQUIRED)
include(CheckFunctionExists)
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES JPEG::JPEG)
check_symbol_exists(jpeg_crop_scanline "stdio.h;jpeglib.h" JPEG_IS_TURBO)
# No installed header declares it. io/decode/jpeg_session.h says why it is needed.
check_function_exists(jpeg_idct_islow JPEG_EXPORTS_PLAIN_IDCT)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT JPEG_IS_TURBO)
  message(FATAL_ERROR "${JPEG_LIBRARIES} is not libjpeg-turbo. Add its prefix to CMAKE_PREFIX_PATH.")
endif()
if(NOT JPEG_EXPORTS_PLAIN_IDCT)
  message(FATAL_ERROR "${JPEG_LIBRARIES} does not export jpeg_idct_islow, which Prong needs to "
    "decode a corrupt JPEG to the same pixels on every machine. Add the prefix of a standard build "
    "of libjpeg-turbo to CMAKE_PREFIX_PATH, and configure in a new build folder.")
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(WEBP REQUIRED IMPORTED_TARGET libwebp)
pkg_check_modules(WEBPDEMUX REQUIRED IMPORTED_TARGET libwebpdemux)
pkg_check_modules(TIFF REQUIRED IMPORTED_TARGET libtiff-4)
if(PRONG_CSD_ONLY)
  return()
endif()

pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive)
# From conda or Spack, libarchive brings GNU's libiconv, whose header then hides the C library's.
find_library(ICONV_LIBRARY iconv HINTS ${ARCHIVE_LIBRARY_DIRS})
if(ICONV_LIBRARY)
  target_link_libraries(PkgConfig::ARCHIVE INTERFACE ${ICONV_LIBRARY})
endif()
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
# Only some builds of Snappy have a file for pkg-config.
find_path(SNAPPY_INCLUDE_DIR snappy-c.h REQUIRED)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
if(PRONG_ENGINE_ONLY)
  return()
endif()

find_package(MPI 3 REQUIRED COMPONENTS C)
set(HDF5_PREFER_PARALLEL ON)
# FindHDF5 takes the first HDF5 on PATH, which in a trainer's conda environment is h5py's serial one.
if(NOT HDF5_ROOT AND NOT HDF5_DIR AND "$ENV{HDF5_ROOT}" STREQUAL "")
  find_program(HDF5_C_COMPILER_EXECUTABLE h5pcc)
  if(HDF5_C_COMPILER_EXECUTABLE)
    set(HDF5_NO_FIND_PACKAGE_CONFIG_FILE ON)
  endif()
endif()
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
# FindHDF5 takes a parallel HDF5 2 for a serial one, so ask the header.
set(CMAKE_REQUIRED_INCLUDES ${HDF5_INCLUDE_DIRS})
unset(HDF5_HAS_MPI CACHE)
check_symbol_exists(H5_HAVE_PARALLEL H5pubconf.h HDF5_HAS_MPI)
unset(CMAKE_REQUIRED_INCLUDES)
if(NOT HDF5_HAS_MPI)
  message(FATAL_ERROR "The HDF5 in ${HDF5_INCLUDE_DIRS} is serial. Set HDF5_ROOT to a parallel build.")
endif()

pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.0)
