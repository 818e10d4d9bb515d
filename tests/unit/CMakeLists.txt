# Seeded inputs, for the tests and the fuzzers.
add_library(test_inputs STATIC
  support/random_array.c
  support/rng.c support/index_bytes.c support/recipe_words.c support/synthetic_jpeg.c)
target_link_libraries(test_inputs PUBLIC prong_pack prong_render)

add_library(test_support STATIC support/compare_isas.c support/images.c)
target_link_libraries(test_support PUBLIC test_inputs)
if(PRONG_CORE_ONLY)
  target_compile_definitions(test_support PUBLIC WITHOUT_CMOCKA)
else()
  target_link_libraries(test_support PUBLIC PkgConfig::CMOCKA)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(test_support PUBLIC EMULATED)
endif()

# prong_unit_test(NAME [LIBRARY...]) builds test_NAME.c, and gives it to ctest as NAME.
function(prong_unit_test name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE ${ARGN} test_support)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# Every build on every processor must give these values. They change only when the draws, the
# pixels or the pack format do, and then old outputs and packs no longer match new ones.
add_executable(test_digest test_digest.c)
target_link_libraries(test_digest PRIVATE test_inputs)
add_test(NAME digest COMMAND test_digest da6501a7463e0b92)
add_test(NAME digest_heavy COMMAND test_digest 6c9c9198d67bdf7a heavy)

# These use no more of cmocka than support/without_cmocka.h has, so the core-only build runs them.
foreach(name catalog claim convolve convolve_files kernels_isas kernels_resize kernels_rows
        kernels_tiles pack_index plan random stages store targets text tiled)
  prong_unit_test(${name})
endforeach()
prong_unit_test(array_ops)
prong_unit_test(device_split)
target_sources(test_device_split PRIVATE ${PROJECT_SOURCE_DIR}/src/engine/device_split.c)
if(PRONG_CORE_ONLY)
  return()
endif()

prong_unit_test(baseline)
prong_unit_test(core_share prong_sched)
prong_unit_test(field_table)
prong_unit_test(job prong_engine)
prong_unit_test(order prong_engine)
prong_unit_test(summary prong_run)
prong_unit_test(work_queue prong_engine)
