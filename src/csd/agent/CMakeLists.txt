add_executable(prong-csd main.c pool.c)
target_link_libraries(prong-csd PRIVATE prong_csd prong_process_setup)
set_target_properties(prong-csd PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS prong-csd)
