prong_library(prong_decode
  SOURCES
    huffman.c
    tile_strips.c
  LINK prong_pixel)

if(PRONG_CORE_ONLY)
  return()
endif()

target_sources(prong_decode
  PRIVATE
    baseline.c
    bmp.c
    decoder.c
    exif.c
    gif.c
    ifd.c
    jpeg.c
    jpeg_markers.c
    jpeg_session.c
    orientation.c
    other_formats.c
    png.c
    png_chunks.c
    pnm.c
    raster.c
    tiff.c
    tiff_blocks.c
    tiff_jpeg.c
    tiff_library.c
    tiff_stream.c
    webp.c)
target_link_libraries(prong_decode PUBLIC
  GIF::GIF JPEG::JPEG PNG::PNG ZLIB::ZLIB PkgConfig::TIFF PkgConfig::WEBPDEMUX PkgConfig::WEBP)

prong_library(prong_process_setup SOURCES process_setup.c LINK prong_decode)
