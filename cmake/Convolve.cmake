# The convolve op's weights and its kernels on the CPU.
prong_sources(prong_core
  src/convolve/convolution.c
  src/convolve/load.c
  src/convolve/npy.c
  src/convolve/panels.c
  src/convolve/plain.c
  src/job/attachments.c)

# The flags of each level are those of Kernels.cmake.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  foreach(level avx2 avx512 avx512icl)
    set(source ${PROJECT_SOURCE_DIR}/src/kernels/convolve/${level}.c)
    list(APPEND convolve_kernels ${source})
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${${level}_flags};-mfma")
  endforeach()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(source ${PROJECT_SOURCE_DIR}/src/kernels/convolve/neon.c)
  list(APPEND convolve_kernels ${source})
  # GCC's first scheduling pass loads all weights early, and then runs out of registers.
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS
    "-mtune=cortex-a53;$<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>")
endif()
target_sources(prong_core PRIVATE ${convolve_kernels})
# With a sanitizer's checks in them, the unrolled tiles take minutes to compile.
if(PRONG_SANITIZE)
  set_source_files_properties(${convolve_kernels} PROPERTIES COMPILE_DEFINITIONS ROLLED_TILES)
endif()

add_executable(bench_convolve EXCLUDE_FROM_ALL bench/convolve.c)
target_link_libraries(bench_convolve PRIVATE prong_core)

prong_unit_test(convolve PORTABLE)
prong_unit_test(convolve_files PORTABLE)

prong_fuzzer(npy 30000)
if(PRONG_FUZZES)
  add_executable(make_npy_seeds tests/fuzz/make_npy_seeds.c)
  target_link_libraries(make_npy_seeds PRIVATE prong_core)
  add_custom_command(OUTPUT tests/fuzz/npy_seeds.stamp DEPENDS make_npy_seeds
    WORKING_DIRECTORY tests/fuzz COMMENT "Making the .npy fuzzer's seeds"
    COMMAND make_npy_seeds
    COMMAND ${CMAKE_COMMAND} -E touch npy_seeds.stamp)
  add_custom_target(npy_seeds DEPENDS tests/fuzz/npy_seeds.stamp)
  add_dependencies(fuzz_seeds npy_seeds)
endif()
