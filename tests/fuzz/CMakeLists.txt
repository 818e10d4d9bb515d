# ctest runs each fuzzer for a fixed number of inputs. For a long run, in this folder of the build:
#   mkdir -p corpus && ./fuzz_pack corpus seeds/pack -max_total_time=600
# fuzz_text and fuzz_source write each input to a file, so they are quickest in a folder on tmpfs.
# Give them -len_control=0 too.

# The libraries again, now with coverage, which would slow every other test. The kernels barely
# branch on their data, so they come from prong_pixel, with only the sanitizers.
add_library(prong_fuzzed STATIC
  source_input.c
  ${PROJECT_SOURCE_DIR}/src/csd/protocol.c
  ${PROJECT_SOURCE_DIR}/src/csd/spool.c
  ${PROJECT_SOURCE_DIR}/src/csd/target.c
  ${PROJECT_SOURCE_DIR}/src/engine/job.c
  ${PROJECT_SOURCE_DIR}/src/pixel/stage.c
  ${PROJECT_SOURCE_DIR}/src/pixel/convolve/convolution.c
  ${PROJECT_SOURCE_DIR}/src/pixel/convolve/panels.c)
foreach(library base config recipe decode array pack dataset source render)
  get_target_property(sources prong_${library} SOURCES)
  get_target_property(folder prong_${library} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
  target_sources(prong_fuzzed PRIVATE ${sources})
endforeach()
target_compile_options(prong_fuzzed PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(prong_fuzzed PUBLIC prong_engine prong_source prong_array)

# prong_seeds(NAME [ARGUMENT...]) builds and runs NAME.c, which fills folders in seeds/.
add_custom_target(fuzz_seeds)
function(prong_seeds name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE test_inputs prong_source)
  add_custom_command(OUTPUT ${name}.stamp DEPENDS ${name}
    COMMAND ${CMAKE_COMMAND} -E make_directory seeds ${ARGN}
    COMMAND ${name} ${ARGN}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.stamp)
  add_custom_target(run_${name} DEPENDS ${name}.stamp)
  add_dependencies(fuzz_seeds run_${name})
endfunction()
prong_seeds(make_seeds)
prong_seeds(make_csd_seeds)
target_link_libraries(make_csd_seeds PRIVATE prong_csd)
prong_seeds(make_npy_seeds)
prong_seeds(make_object_seeds)
prong_seeds(make_target_seeds)
prong_seeds(make_image_seeds seeds/image)
prong_seeds(make_source_seeds seeds)
file(COPY archives/ DESTINATION seeds/archive FILES_MATCHING PATTERN *.seed)

# prong_fuzzer(NAME RUNS) builds fuzz_NAME.c. ctest gives it RUNS inputs, starting from seeds/NAME.
function(prong_fuzzer name runs)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE prong_fuzzed test_inputs)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz_${name} fuzz_seeds)
  # libFuzzer adds to its first folder. An empty one each time keeps the runs alike.
  add_test(NAME fuzz_${name}
    COMMAND sh -c "rm -rf $0 && mkdir $0 && exec \"$@\"" found-${name} $<TARGET_FILE:fuzz_${name}>
    found-${name} seeds/${name} -seed=1 -runs=${runs} -verbosity=0 -print_final_stats=1)
endfunction()
prong_fuzzer(archive 10000)
file(COPY arrays/ DESTINATION seeds/array_file FILES_MATCHING PATTERN *.seed)
prong_fuzzer(array_file 5000)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/seeds/array_record/0
  "1 9 0 16 1 768 1152 1 7 0 1 1 768 1152 0 0 0 0 0 0 0 0 12345 ")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/seeds/array_record/1 "abAB0cdAC1efHz~")
prong_fuzzer(array_record 3000)
prong_fuzzer(csd 30000)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/seeds/fields/0 "@B1\n\nNA\n2.5\n007\n")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/seeds/fields/1 "DA\n1;true\n0,5;inf\n")
prong_fuzzer(fields 10000)
file(COPY hdf5/ DESTINATION seeds/hdf5 FILES_MATCHING PATTERN *.seed)
prong_fuzzer(hdf5 5000)
prong_fuzzer(image 20000)
prong_fuzzer(job 30000)
prong_fuzzer(npy 30000)
prong_fuzzer(objects 50000)
prong_fuzzer(pack 200000)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/seeds/select/0 "@a.jpg\ne\n\"b c.png\"\n./d/e.jpg\n")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/seeds/select/1 "G3\n0\n1\n2\n0\n")
prong_fuzzer(select 2000)
prong_fuzzer(source 4000)
prong_fuzzer(targets 20000)
prong_fuzzer(text 4000)
