# Decoding images, and what becomes of bad ones.
prong_sources(prong_core
  io/decode/huffman.c
  io/decode/tile_strips.c)
prong_sources(prong_samples
  io/decode/baseline.c
  io/decode/decoder.c
  io/decode/jpeg.c
  io/decode/jpeg_session.c
  io/decode/orientation.c
  io/decode/png.c
  io/pack/transcode.c)
prong_sources(prong
  src/run/bad_files.c)
if(TARGET prong_samples)
  target_link_libraries(prong_samples PUBLIC JPEG::JPEG PNG::PNG)
endif()

prong_unit_test(baseline LIBRARIES prong_samples)
