# How each part of Prong lists its sources, tests and fuzzers. Each call does nothing in a build
# that lacks what it needs. Paths start at the top of the tree.
if(PRONG_TESTS)
  enable_testing()
endif()
if(PRONG_TESTS AND PRONG_SANITIZE MATCHES "address" AND CMAKE_C_COMPILER_ID STREQUAL "Clang"
   AND NOT PRONG_CORE_ONLY AND NOT PRONG_CSD_ONLY)
  set(PRONG_FUZZES ON)
endif()

function(prong_sources target)
  if(TARGET ${target})
    target_sources(${target} PRIVATE ${ARGN})
  endif()
endfunction()

# prong_unit_test(NAME [PORTABLE] [SOURCES file...] [LIBRARIES target...])
# Builds tests/unit/test_NAME.c with cmocka and prong_core as the target test_NAME, and gives it to
# ctest as NAME. A PORTABLE test uses no more of cmocka than tests/unit/support/without_cmocka.h
# has, and so runs in the core-only build too.
function(prong_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PORTABLE" "" "SOURCES;LIBRARIES")
  if(NOT PRONG_TESTS OR PRONG_CSD_ONLY OR (PRONG_CORE_ONLY AND NOT arg_PORTABLE))
    return()
  endif()
  add_executable(test_${name} tests/unit/test_${name}.c ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} test_support)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# prong_fuzzer(NAME RUNS)
# Builds tests/fuzz/fuzz_NAME.c. ctest gives it RUNS inputs, starting from tests/fuzz/seeds/NAME in
# the build: the target fuzz_seeds, or one that it depends on, fills that folder.
function(prong_fuzzer name runs)
  if(NOT PRONG_FUZZES)
    return()
  endif()
  add_executable(fuzz_${name} tests/fuzz/fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE prong_fuzzed test_inputs)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests/fuzz)
  add_dependencies(fuzz_${name} fuzz_seeds)
  # libFuzzer adds to its first folder. An empty one each time keeps the runs alike.
  add_test(NAME fuzz_${name} WORKING_DIRECTORY tests/fuzz
    COMMAND sh -c "rm -rf $0 && mkdir $0 && exec \"$@\"" found-${name} $<TARGET_FILE:fuzz_${name}>
    found-${name} seeds/${name} -seed=1 -runs=${runs} -verbosity=0 -print_final_stats=1)
endfunction()

if(PRONG_FUZZES)
  add_custom_target(fuzz_seeds)
endif()
