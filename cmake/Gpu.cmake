# The accelerator. The emulation is always linked in. hip_kernels/backend.hip also becomes a library
# for each GPU compiler that is found, through custom commands: CMake's HIP language knows neither
# Debian's hipcc nor Hygon's.
option(PRONG_HIP "Build the HIP back end if hipcc is found" ON)
option(PRONG_CUDA "Build the CUDA back end if nvcc is found" ON)
set(PRONG_HIP_ARCHITECTURES "gfx906;gfx90a" CACHE STRING "AMD and Hygon targets")
set(PRONG_CUDA_ARCHITECTURES "80;90" CACHE STRING "NVIDIA targets; later GPUs compile their PTX")

find_package(Threads REQUIRED)

set(backend_folder ${CMAKE_INSTALL_LIBDIR}/prong)
file(RELATIVE_PATH backend_folder_from_program
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/prong)

add_library(prong_gpu STATIC
  hip_kernels/emulated.c
  src/gpu/accelerator.c
  src/gpu/constants.c
  src/gpu/discover.c
  src/gpu/draft.c
  src/gpu/draft_decode.c
  src/gpu/draft_view.c
  src/gpu/slots.c)
target_compile_definitions(prong_gpu PRIVATE PRONG_BACKEND_FOLDER="${backend_folder_from_program}")
target_link_libraries(prong_gpu PUBLIC prong_core Threads::Threads ${CMAKE_DL_LIBS})

if(TARGET prong)
  target_sources(prong PRIVATE mpi/device_share.c src/gpu/measure.c src/run/feeder.c)
  target_link_libraries(prong PRIVATE prong_gpu)
endif()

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
  file(GLOB headers ${PROJECT_SOURCE_DIR}/hip_kernels/*.h ${PROJECT_SOURCE_DIR}/src/base/*.h
       ${PROJECT_SOURCE_DIR}/src/plan/*.h)
  add_custom_command(
    OUTPUT ${library}
    COMMAND ${ARGN} -shared ${backend_source} -o ${library}
    DEPENDS ${backend_source} ${headers} src/kernels/tile.h src/convolve/arithmetic.h
    COMMENT "Building libprong-${name}.so"
    VERBATIM)
  add_custom_target(prong_${name} ALL DEPENDS ${library})
  install(PROGRAMS ${library} DESTINATION ${backend_folder} COMPONENT gpu)
endfunction()

# The GPU compilers make code for the build machine, and with none of its sanitizers.
if(CMAKE_CROSSCOMPILING OR PRONG_SANITIZE)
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
      -ffp-contract=off -I${PROJECT_SOURCE_DIR} -Wall -Wextra -Wno-unused-command-line-argument)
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
  set(cuda_command ${PRONG_NVCC} -x cu -std=c++17 -O3 --fmad=false -lineinfo -I${PROJECT_SOURCE_DIR}
      -Xcompiler=-Wall,-Wextra)
  if(PRONG_WERROR)
    list(APPEND cuda_command --Werror=all-warnings -Xcompiler=-Werror)
  endif()
  list(TRANSFORM PRONG_CUDA_ARCHITECTURES REPLACE "^(.+)$"
       "-gencode=arch=compute_\\1,code=[sm_\\1,compute_\\1]" OUTPUT_VARIABLE cuda_targets)
  prong_backend(cuda ${cuda_command} ${cuda_targets} -Xcompiler=-fPIC)
endif()

if(NOT PRONG_TESTS)
  return()
endif()

# These two are what scripts/gpu-test runs on a real device.
add_executable(gpu_check tests/gpu/check.c tests/gpu/random_words.c tests/gpu/word_job.c)
add_executable(gpu_bench bench/gpu_bench.c tests/gpu/word_job.c)
target_link_libraries(gpu_check PRIVATE prong_gpu test_inputs)
target_link_libraries(gpu_bench PRIVATE prong_gpu test_inputs)
add_custom_target(gpu_test DEPENDS gpu_check gpu_bench)
if(PRONG_SANITIZE OR CMAKE_CROSSCOMPILING)
  set(fewer_batches 12)
endif()
add_test(NAME gpu_kernels_emulated COMMAND gpu_check emulated ${fewer_batches})

set(check_spills ${PROJECT_SOURCE_DIR}/tests/gpu/check_spills)
if(TARGET prong_hip)
  add_dependencies(gpu_test prong_hip)
  foreach(target ${PRONG_HIP_ARCHITECTURES})
    add_test(NAME gpu_spills_${target} COMMAND ${check_spills} ${target} ${backend_source} ${hip_command})
  endforeach()
endif()
if(TARGET prong_cuda)
  add_dependencies(gpu_test prong_cuda)
  foreach(target ${PRONG_CUDA_ARCHITECTURES})
    add_test(NAME gpu_spills_sm_${target}
             COMMAND ${check_spills} sm_${target} ${backend_source} ${cuda_command})
  endforeach()
endif()

if(TARGET prong)
  # With this as PRONG_GPU_LIBRARY, the end-to-end tests go the way that a real GPU would.
  add_library(prong-emulated MODULE hip_kernels/emulated.c)
  target_include_directories(prong-emulated PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(prong-emulated PRIVATE Threads::Threads)

  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  add_executable(test_device_share tests/gpu/test_device_share.c mpi/device_share.c)
  target_link_libraries(test_device_share PRIVATE prong_core PkgConfig::CMOCKA)
  add_test(NAME device_share COMMAND test_device_share)

  add_executable(test_gpu_discover tests/gpu/test_discover.c)
  target_link_libraries(test_gpu_discover PRIVATE prong_gpu test_support)
  add_test(NAME gpu_discover COMMAND test_gpu_discover)
endif()
