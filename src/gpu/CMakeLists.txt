prong_library(prong_gpu
  SOURCES
    accelerator.c
    batch_builder.c
    batch_decode.c
    batch_view.c
    constants.c
    discover.c
    launch_order.c
  LINK prong_emulation prong_pack prong_render ${CMAKE_DL_LIBS})

file(RELATIVE_PATH backend_folder_from_program
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/prong)
target_compile_definitions(prong_gpu PRIVATE PRONG_BACKEND_FOLDER="${backend_folder_from_program}")
