# forkpen-far is what providers start in a container or on another machine. It is made of init's
# keepers and of the file tools, and is always static; undefined behaviour traps when sanitizing.
file(GLOB far_sources CONFIGURE_DEPENDS src/far/*.c src/tunnel/*.c)
get_target_property(init_parts forkpen-init SOURCES)
get_target_property(files_parts forkpen-files SOURCES)
list(FILTER init_parts EXCLUDE REGEX "isolate/spawner.c$")
list(FILTER files_parts EXCLUDE REGEX "inside/main.c$")
add_executable(forkpen-far ${far_sources} ${init_parts} ${files_parts})
add_dependencies(forkpen-far forkpen-init)
target_include_directories(forkpen-far SYSTEM PRIVATE ${INSIDE_INCLUDE_DIRS} ${generated})
target_compile_options(forkpen-far PRIVATE -ffunction-sections -U_FORTIFY_SOURCE
  -D_FORTIFY_SOURCE=2)
target_link_libraries(forkpen-far ${INSIDE_STATIC_LDFLAGS})
# Stripped, because it is sent over the network.
target_link_options(forkpen-far PRIVATE -static -s -Wl,--gc-sections)
foreach(lookup getpwuid getpwuid_r getpwnam_r)
  target_link_options(forkpen-far PRIVATE -Wl,--wrap=${lookup},--defsym=__wrap_${lookup}=abort)
endforeach()
if(FORKPEN_SANITIZE)
  target_compile_options(forkpen-far PRIVATE -fsanitize=undefined
    -fsanitize-undefined-trap-on-error)
endif()
install(TARGETS forkpen-far)
