# ctest runs each fuzzer for a fixed number of inputs. For a long run, in this folder of the build:
#   mkdir -p corpus && ./fuzz_pack corpus seeds/pack -max_total_time=600

# The libraries again, now with coverage, which would slow every other test. The kernels barely
# branch on their data, so they come from prong_core, with only the sanitizers.
add_library(prong_fuzzed OBJECT)
foreach(library prong_core prong_samples)
  get_target_property(sources ${library} SOURCES)
  list(FILTER sources EXCLUDE REGEX "src/kernels/")
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^[^/]")
  target_sources(prong_fuzzed PRIVATE ${sources})
  target_include_directories(prong_fuzzed SYSTEM PRIVATE
    $<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>)
endforeach()
target_compile_options(prong_fuzzed PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(prong_fuzzed PUBLIC prong_samples)

add_executable(make_seeds make_seeds.c)
target_link_libraries(make_seeds PRIVATE test_inputs JPEG::JPEG PNG::PNG)
add_custom_command(OUTPUT seeds.stamp DEPENDS make_seeds COMMENT "Making the fuzzers' seeds"
  COMMAND ${CMAKE_COMMAND} -E rm -rf seeds
  COMMAND make_seeds
  COMMAND ${CMAKE_COMMAND} -E touch seeds.stamp)
add_custom_target(fuzz_seeds DEPENDS seeds.stamp)

function(prong_fuzzer name runs)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE prong_fuzzed test_inputs)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz_${name} fuzz_seeds)
  # libFuzzer adds to its first folder. An empty one each time keeps the runs alike.
  add_test(NAME fuzz_${name} COMMAND sh -c "rm -rf $0 && mkdir $0 && exec \"$@\"" found-${name}
    $<TARGET_FILE:fuzz_${name}> found-${name} seeds/${name} -seed=1 -runs=${runs} -verbosity=0
    -print_final_stats=1)
endfunction()

prong_fuzzer(job 120000)
prong_fuzzer(pack 200000)
