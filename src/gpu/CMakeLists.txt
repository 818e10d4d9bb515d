prong_library(prong_gpu
  SOURCES
    accelerator.c
    batch_arrays.c
    batch_builder.c
    batch_decode.c
    batch_view.c
    constants.c
    destination.c
    device_pack.c
    discover.c
    launch_order.c
    resident_records.c
    streamed_records.c
  LINK prong_emulation prong_pack prong_render ${CMAKE_DL_LIBS})

# Apart, since libprong must hold none of it.
prong_library(prong_program SOURCES program.c LINK prong_gpu)
file(RELATIVE_PATH backend_folder_from_program
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/prong)
target_compile_definitions(prong_program PRIVATE
  PRONG_BACKENDS_FROM_PROGRAM="${backend_folder_from_program}")
