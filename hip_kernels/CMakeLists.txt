# The emulation is always linked in. backend.hip also becomes a library for each GPU compiler that
# is found, through custom commands: CMake's HIP language knows neither Debian's hipcc nor Hygon's.
set(PRONG_HIP_ARCHITECTURES "gfx906;gfx90a" CACHE STRING "AMD and Hygon targets")
set(PRONG_CUDA_ARCHITECTURES "80;90" CACHE STRING "NVIDIA targets; later GPUs compile their PTX")

prong_library(prong_emulation SOURCES emulated.c LINK prong_pixel)
target_compile_definitions(prong_emulation PUBLIC GPU_BACKEND_BUILT_IN)
add_custom_target(prong_backends)

set(includes -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
set(backend_source ${PROJECT_SOURCE_DIR}/hip_kernels/backend.hip)

# A toolkit that is too old, or half installed, should not cost a user the rest of Prong.
function(prong_try_compiler result name)
  set(${result} TRUE PARENT_SCOPE)
  if(PRONG_WERROR OR "${ARGN}" STREQUAL "${prong_working_${name}_command}")
    return()
  endif()
  set(probe ${PROJECT_BINARY_DIR}/CMakeFiles/probe-${name})
  file(WRITE ${probe}.hip "#include \"hip_kernels/grid.h\"\n__global__ void probe() {}\n")
  execute_process(COMMAND ${ARGN} -shared ${probe}.hip -o ${probe}.so
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(status EQUAL 0)
    set(prong_working_${name}_command "${ARGN}" CACHE INTERNAL "")
  else()
    message(WARNING "Leaving out the ${name} back end, as its compiler fails (docs/accelerator.md "
                    "lists the settings):\n${output}")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# prong_backend(NAME COMPILER FLAG...) builds libprong-NAME.so beside the program.
function(prong_backend name)
  prong_try_compiler(works ${name} ${ARGN})
  if(NOT works)
    return()
  endif()
  message(STATUS "Building the ${name} back end")
  set(library ${PROJECT_BINARY_DIR}/libprong-${name}.so)
  file(GLOB headers *.h ${PROJECT_SOURCE_DIR}/include/*.h ${PROJECT_SOURCE_DIR}/src/base/*.h
       ${PROJECT_SOURCE_DIR}/src/pixel/*.h ${PROJECT_SOURCE_DIR}/src/pixel/convolve/arithmetic.h)
  add_custom_command(
    OUTPUT ${library}
    COMMAND ${ARGN} -shared ${backend_source} -o ${library}
    DEPENDS ${backend_source} ${headers}
    COMMENT "Building libprong-${name}.so"
    VERBATIM)
  add_custom_target(prong_${name} ALL DEPENDS ${library})
  set_target_properties(prong_${name} PROPERTIES PRONG_COMPILER "${${name}_command}")
  add_dependencies(prong_backends prong_${name})
  install(PROGRAMS ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR}/prong COMPONENT gpu)
endfunction()

# The GPU compilers make code for the build machine, and with none of its sanitizers.
if(CMAKE_CROSSCOMPILING OR PRONG_SANITIZE OR PRONG_CSD_ONLY)
  set(PRONG_HIP OFF)
  set(PRONG_CUDA OFF)
endif()

# Both compilers fuse multiplies and adds unless told not to, which would change pixels.
if(PRONG_HIP)
  find_program(PRONG_HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/dtk /opt/rocm PATH_SUFFIXES bin)
endif()
if(PRONG_HIP AND PRONG_HIPCC)
  # Left alone, hipcc turns to nvcc where it finds that and no AMD card.
  set(hip_command ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${PRONG_HIPCC} -x hip -std=c++17 -O3
      -ffp-contract=off ${includes} -Wall -Wextra -Wno-unused-command-line-argument)
  if(PRONG_WERROR)
    list(APPEND hip_command -Werror)
  endif()
  list(TRANSFORM PRONG_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE hip_targets)
  prong_backend(hip ${hip_command} ${hip_targets} -fPIC)
endif()

if(PRONG_CUDA)
  find_program(PRONG_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(PRONG_CUDA AND PRONG_NVCC)
  set(cuda_command ${PRONG_NVCC} -x cu -std=c++17 -O3 --fmad=false -lineinfo ${includes}
      -Xcompiler=-Wall,-Wextra)
  if(PRONG_WERROR)
    list(APPEND cuda_command --Werror=all-warnings -Xcompiler=-Werror)
  endif()
  list(TRANSFORM PRONG_CUDA_ARCHITECTURES REPLACE "^(.+)$"
       "-gencode=arch=compute_\\1,code=[sm_\\1,compute_\\1]" OUTPUT_VARIABLE cuda_targets)
  prong_backend(cuda ${cuda_command} ${cuda_targets} -Xcompiler=-fPIC)
endif()
