# Seeded inputs, for the tests and the fuzzers.
add_library(test_inputs STATIC
  unit/support/dice.c unit/support/index_bytes.c unit/support/recipe_words.c
  unit/support/synthetic_jpeg.c)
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

# Every build on every processor must give these values. They change only when the draws, the
# pixels or the pack format do, and then old outputs and packs no longer match new ones.
add_executable(test_digest unit/test_digest.c)
target_link_libraries(test_digest PRIVATE test_inputs)
add_test(NAME digest COMMAND test_digest da6501a7463e0b92)
add_test(NAME digest_heavy COMMAND test_digest 6c9c9198d67bdf7a heavy)

if(PRONG_FUZZES)
  add_subdirectory(fuzz)
endif()
