# The installers' script is part of the server.
set(install_script ${CMAKE_SOURCE_DIR}/src/environments/install.sh)
set_source_files_properties(src/environments/install.c PROPERTIES
  OBJECT_DEPENDS ${install_script} COMPILE_DEFINITIONS FP_INSTALL_SCRIPT="${install_script}")
