# Seeded inputs, for the tests and the fuzzers.
add_library(test_inputs STATIC
  unit/support/dice.c unit/support/index_bytes.c unit/support/synthetic_jpeg.c)
target_link_libraries(test_inputs PUBLIC prong_core)

add_library(test_support STATIC unit/support/pictures.c unit/support/twins.c)
target_link_libraries(test_support PUBLIC test_inputs)
if(PRONG_CORE_ONLY)
  target_compile_definitions(test_support PUBLIC WITHOUT_CMOCKA)
else()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  target_link_libraries(test_support PUBLIC PkgConfig::CMOCKA)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(test_support PUBLIC EMULATED)
endif()

# prong_unit_test(NAME [PORTABLE] [SOURCES file...] [LIBRARIES target...])
# Builds unit/test_NAME.c with cmocka and prong_core as the target test_NAME, and gives it to ctest
# as NAME. SOURCES are relative to the top of the tree. A PORTABLE test uses no more of cmocka than
# unit/support/without_cmocka.h has, and so runs in the core-only build too.
function(prong_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PORTABLE" "" "SOURCES;LIBRARIES")
  if(PRONG_CORE_ONLY AND NOT arg_PORTABLE)
    return()
  endif()
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(test_${name} unit/test_${name}.c ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} test_support)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

prong_unit_test(baseline LIBRARIES prong_samples)
prong_unit_test(catalog PORTABLE)
prong_unit_test(claim PORTABLE)
prong_unit_test(core_share SOURCES mpi/core_share.c LIBRARIES PkgConfig::HWLOC)
prong_unit_test(job LIBRARIES prong_samples)
prong_unit_test(kernels_levels PORTABLE)
prong_unit_test(kernels_resize PORTABLE)
prong_unit_test(kernels_rows PORTABLE)
prong_unit_test(kernels_tiles PORTABLE)
prong_unit_test(pack_index PORTABLE)
prong_unit_test(plan PORTABLE)
prong_unit_test(random PORTABLE)
prong_unit_test(store PORTABLE)
prong_unit_test(text PORTABLE)
prong_unit_test(tiled PORTABLE)

# Every build on every processor must give this one value. It changes only when the draws, the
# pixels or the pack format do, and then old outputs and packs no longer match new ones.
add_executable(test_digest unit/test_digest.c)
target_link_libraries(test_digest PRIVATE test_inputs)
add_test(NAME digest COMMAND test_digest da6501a7463e0b92)

if(PRONG_SANITIZE MATCHES "address" AND CMAKE_C_COMPILER_ID STREQUAL "Clang" AND NOT PRONG_CORE_ONLY)
  add_subdirectory(fuzz)
endif()
