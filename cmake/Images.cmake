# Decoding images, and what becomes of bad ones.
prong_sources(prong_core
  io/decode/huffman.c
  io/decode/tile_strips.c)
prong_sources(prong_samples
  io/decode/baseline.c
  io/decode/bmp.c
  io/decode/decoder.c
  io/decode/exif.c
  io/decode/ifd.c
  io/decode/jpeg.c
  io/decode/jpeg_markers.c
  io/decode/jpeg_session.c
  io/decode/orientation.c
  io/decode/other_formats.c
  io/decode/png.c
  io/decode/png_chunks.c
  io/decode/pnm.c
  io/decode/raster.c
  io/decode/tiff.c
  io/decode/tiff_blocks.c
  io/decode/tiff_library.c
  io/decode/webp.c
  io/pack/transcode.c)
prong_sources(prong
  src/run/bad_files.c)
if(TARGET prong_samples)
  target_link_libraries(prong_samples PUBLIC
    JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::TIFF PkgConfig::WEBPDEMUX PkgConfig::WEBP)
endif()

prong_unit_test(baseline LIBRARIES prong_samples)

# For a long run, in tests/fuzz of the build:
#   mkdir -p corpus && ./fuzz_image corpus seeds/image -max_total_time=600
prong_fuzzer(image 20000)
if(PRONG_FUZZES)
  add_executable(make_image_seeds tests/fuzz/make_image_seeds.c)
  target_link_libraries(make_image_seeds PRIVATE test_inputs prong_samples)
  set(seeds ${PROJECT_BINARY_DIR}/tests/fuzz/seeds/image)
  add_custom_command(OUTPUT ${seeds}.stamp DEPENDS make_image_seeds
    COMMAND ${CMAKE_COMMAND} -E make_directory ${seeds}
    COMMAND make_image_seeds ${seeds}
    COMMAND ${CMAKE_COMMAND} -E touch ${seeds}.stamp)
  add_custom_target(image_seeds DEPENDS ${seeds}.stamp)
  add_dependencies(fuzz_seeds image_seeds)
endif()
