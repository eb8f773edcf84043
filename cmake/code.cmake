# What run_code needs: its drivers inside the server, the Lua program, and the warm spawner.
set(drivers ${CMAKE_SOURCE_DIR}/src/code/drivers)
file(GLOB driver_files ${drivers}/*)
set_source_files_properties(src/code/drivers.c PROPERTIES OBJECT_DEPENDS "${driver_files}"
  COMPILE_DEFINITIONS DRIVERS="${drivers}")

# forkpen-lua is static, so that it runs in any root. AddressSanitizer cannot work in it;
# undefined behaviour still traps.
pkg_search_module(LUA REQUIRED lua5.4 lua-5.4 lua>=5.4)
file(GLOB lua_sources CONFIGURE_DEPENDS src/lua/*.c)
add_executable(forkpen-lua ${lua_sources} src/call/request.c)
target_include_directories(forkpen-lua SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(forkpen-lua ${LUA_STATIC_LDFLAGS} jansson)
target_compile_options(forkpen-lua PRIVATE -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
target_link_options(forkpen-lua PRIVATE -static-pie -s -Wl,--gc-sections)
if(FORKPEN_SANITIZE)
  target_compile_options(forkpen-lua PRIVATE -fsanitize=undefined
    -fsanitize-undefined-trap-on-error)
endif()

# All of forkpen-init again, for an interpreter to load: see src/isolate/warm.h.
get_target_property(warm_sources forkpen-init SOURCES)
add_library(forkpen-warm MODULE ${warm_sources})
add_dependencies(forkpen-warm forkpen-init)
target_include_directories(forkpen-warm PRIVATE ${generated})
target_compile_options(forkpen-warm PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
target_link_options(forkpen-warm PRIVATE -s -Wl,-z,now,-z,defs)
set_target_properties(forkpen-warm PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

install(TARGETS forkpen-lua)
install(TARGETS forkpen-warm LIBRARY DESTINATION bin)
