# With this as PRONG_GPU_LIBRARY, tests and rehearsals go the way that a real GPU would.
add_library(prong-emulated MODULE emulated_trainer.c)
get_target_property(generated prong_emulation PRONG_GENERATED)
target_include_directories(prong-emulated PRIVATE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${generated})
target_link_libraries(prong-emulated PRIVATE Threads::Threads)

# scripts/gpu-test runs this on a real device.
add_executable(gpu_check check.c check_arrays.c random_recipe.c temporary_pack.c text_recipe.c)
target_link_libraries(gpu_check PRIVATE prong_program test_inputs)
set_target_properties(gpu_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_custom_target(gpu_test DEPENDS gpu_check prong-emulated prong_backends)
if(PRONG_SANITIZE OR CMAKE_CROSSCOMPILING)
  set(fewer_batches 12)
endif()
add_test(NAME gpu_kernels_emulated COMMAND gpu_check emulated ${fewer_batches})

function(prong_spill_tests backend prefix)
  if(NOT TARGET ${backend})
    return()
  endif()
  get_target_property(compiler ${backend} PRONG_COMPILER)
  get_target_property(targets ${backend} PRONG_TARGETS)
  foreach(target ${targets})
    add_test(NAME gpu_spills_${prefix}${target}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_spills ${prefix}${target}
              ${PROJECT_SOURCE_DIR}/hip_kernels/backend.hip ${compiler})
  endforeach()
endfunction()
prong_spill_tests(prong_hip "")
prong_spill_tests(prong_cuda sm_)
if(PRONG_CORE_ONLY)
  return()
endif()

add_executable(test_device_share test_device_share.c)
target_link_libraries(test_device_share PRIVATE prong_sched PkgConfig::CMOCKA)
add_test(NAME device_share COMMAND test_device_share)

add_executable(test_gpu_architecture test_architecture.c)
target_link_libraries(test_gpu_architecture PRIVATE test_support)
add_test(NAME gpu_architecture COMMAND test_gpu_architecture)

add_executable(test_gpu_discover test_discover.c)
target_link_libraries(test_gpu_discover PRIVATE prong_program test_support)
add_test(NAME gpu_discover COMMAND test_gpu_discover)
