# What is installed.
if(NOT TARGET prong)
  return()
endif()

# Libraries from modules or conda stay findable once the program is installed.
set_target_properties(prong PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS prong)
install(DIRECTORY jobs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/prong/jobs
        FILES_MATCHING PATTERN "*.yaml" PATTERN "__pycache__" EXCLUDE)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
