prong_library(prong_pixel
  SOURCES
    displacement.c
    kernels.c
    plain.c
    plain_stages.c
    stage.c
    tensor_stages.c
    array/plain.c
    convolve/convolution.c
    convolve/panels.c
    convolve/plain.c
  LINK prong_base)

# Only these files are compiled for more than the baseline, so one binary runs on any x86-64.
function(prong_instruction_set name kernels)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "FLAGS;CONVOLVE_FLAGS")
  set(convolve convolve/${name}.c)
  target_sources(prong_pixel PRIVATE ${kernels} ${convolve})
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${arg_FLAGS}")
  set_source_files_properties(${convolve} PROPERTIES
    COMPILE_OPTIONS "${arg_FLAGS};${arg_CONVOLVE_FLAGS}")
  # With a sanitizer's checks in them, the unrolled tiles take minutes to compile.
  if(PRONG_SANITIZE)
    set_source_files_properties(${convolve} PROPERTIES COMPILE_DEFINITIONS ROLLED_TILES)
  endif()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mtune=skylake)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  set(avx512icl_flags ${avx512_flags} -mavx512vbmi -mavx512vbmi2 -mavx512vnni)
  foreach(name avx2 avx512 avx512icl)
    prong_instruction_set(${name} x86/${name}.c FLAGS ${${name}_flags} CONVOLVE_FLAGS -mfma)
  endforeach()
  # The float path has no use for what Ice Lake adds.
  foreach(name avx2 avx512)
    target_sources(prong_pixel PRIVATE array/${name}.c)
    set_source_files_properties(array/${name}.c PROPERTIES COMPILE_OPTIONS "${${name}_flags};-mf16c")
  endforeach()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Every aarch64 processor has NEON. Only the in-order ones depend on the order of instructions.
  # GCC's first scheduling pass loads all weights early, and then runs out of registers.
  prong_instruction_set(neon arm/neon.c FLAGS -mtune=cortex-a53
    CONVOLVE_FLAGS $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  target_sources(prong_pixel PRIVATE array/neon.c)
endif()
