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
  COMMAND ${CMAKE_COMMAND} -E rm -rf seeds/job seeds/pack
  COMMAND make_seeds
  COMMAND ${CMAKE_COMMAND} -E touch seeds.stamp)
add_custom_target(job_and_pack_seeds DEPENDS seeds.stamp)
add_dependencies(fuzz_seeds job_and_pack_seeds)
