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
