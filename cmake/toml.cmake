enable_language(CXX)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus>=3.3)
add_library(toml_shim STATIC src/base/toml.cpp)
# The project's warnings are for C.
set_target_properties(toml_shim PROPERTIES CXX_STANDARD 17 COMPILE_OPTIONS "-Wall;-Wextra")
target_link_libraries(toml_shim PRIVATE PkgConfig::TOML PkgConfig::LIBRARIES forkpen_server)
target_link_libraries(forkpen_server PUBLIC toml_shim)
