# Only these files are compiled for more than the baseline, so one binary runs on any x86-64.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mtune=skylake)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  set(avx512icl_flags ${avx512_flags} -mavx512vbmi -mavx512vbmi2 -mavx512vnni)
  foreach(level avx2 avx512 avx512icl)
    set(source ${PROJECT_SOURCE_DIR}/src/kernels/x86/${level}.c)
    target_sources(prong_core PRIVATE ${source})
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${${level}_flags}")
  endforeach()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Every aarch64 processor has NEON. Only the in-order ones depend on the order of instructions.
  set(source ${PROJECT_SOURCE_DIR}/src/kernels/arm/level_neon.c)
  target_sources(prong_core PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -mtune=cortex-a53)
endif()

add_executable(bench_kernels EXCLUDE_FROM_ALL bench/kernels.c tests/unit/support/dice.c)
target_link_libraries(bench_kernels PRIVATE prong_core)
add_executable(bench_stages EXCLUDE_FROM_ALL
  bench/stages.c tests/unit/support/dice.c tests/unit/support/recipe_words.c)
target_link_libraries(bench_stages PRIVATE prong_core)
