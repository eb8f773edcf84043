add_executable(forkpend src/server/main.c src/server/claim.c src/server/workers.c)
# Whole, so that two files that define one name fail to link.
target_link_libraries(forkpend -Wl,--whole-archive forkpen_server -Wl,--no-whole-archive)

# forkpen-init is static, so that it needs no file of the root that it leaves. AddressSanitizer
# cannot work in it; undefined behaviour still traps.
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5)
add_executable(compile-filters src/isolate/filters/compile.c)
target_link_libraries(compile-filters PkgConfig::SECCOMP)
set(generated ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_target_properties(compile-filters PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/filters.inc
  COMMAND compile-filters ${generated}/filters.inc DEPENDS compile-filters)

file(GLOB init_sources CONFIGURE_DEPENDS src/isolate/*.c src/isolate/shell/*.c)
add_executable(forkpen-init ${init_sources} src/base/wire.c ${generated}/filters.inc)
target_include_directories(forkpen-init PRIVATE ${generated})
target_compile_options(forkpen-init PRIVATE -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
target_link_options(forkpen-init PRIVATE -static-pie)
if(FORKPEN_SANITIZE)
  target_compile_options(forkpen-init PRIVATE -fsanitize=undefined
    -fsanitize-undefined-trap-on-error)
endif()

# Static, but for the sanitizers, which need the host's libraries.
function(link_for_any_root program)
  if(FORKPEN_SANITIZE)
    target_compile_options(${program} PRIVATE ${sanitizers})
    target_link_options(${program} PRIVATE ${sanitizers})
  else()
    target_compile_options(${program} PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
    target_link_options(${program} PRIVATE -static -Wl,--gc-sections)
    # GLib refers to these, which cannot be linked statically; nothing here leads to them.
    foreach(lookup getpwuid getpwuid_r getpwnam_r)
      target_link_options(${program} PRIVATE -Wl,--wrap=${lookup},--defsym=__wrap_${lookup}=abort)
    endforeach()
  endif()
endfunction()

pkg_check_modules(INSIDE REQUIRED glib-2.0>=2.74 libpcre2-8>=10.36)
file(GLOB files_sources CONFIGURE_DEPENDS src/inside/*.c src/transfer/*.c)
add_executable(forkpen-files ${files_sources} src/git/glob.c src/git/ignore.c
  src/base/error.c src/base/files.c src/base/text.c src/base/units.c src/base/wire.c
  src/isolate/shell/porter.c)
target_include_directories(forkpen-files SYSTEM PRIVATE ${INSIDE_INCLUDE_DIRS})
target_link_libraries(forkpen-files ${INSIDE_STATIC_LDFLAGS})
link_for_any_root(forkpen-files)

# The client links musl: glibc spends a quarter of a millisecond probing the processor at start-up,
# a fifth of a whole `forkpen run`. The sanitizers and gcov need glibc.
file(GLOB client_sources CONFIGURE_DEPENDS src/client/*.c)
list(APPEND client_sources ${CMAKE_SOURCE_DIR}/src/base/wire.c)
if(FORKPEN_SANITIZE OR FORKPEN_COVERAGE)
  add_executable(forkpen ${client_sources})
  target_compile_options(forkpen PRIVATE ${sanitizers})
  target_link_options(forkpen PRIVATE ${sanitizers})
else()
  find_program(MUSL_GCC musl-gcc REQUIRED)
  file(GLOB client_headers CONFIGURE_DEPENDS src/client/*.h src/base/*.h src/call/*.h)
  set(client ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/forkpen)
  add_custom_command(OUTPUT ${client}
    COMMAND ${MUSL_GCC} -std=gnu17 -O2 -g -static -fstack-protector-strong -D_GNU_SOURCE
      "-DFP_VERSION=\"${PROJECT_VERSION}\"" -I${CMAKE_SOURCE_DIR}/src ${client_sources} -o ${client}
    DEPENDS ${client_sources} ${client_headers} VERBATIM)
  add_custom_target(client ALL DEPENDS ${client})
endif()

add_library(libforkpen SHARED src/library/forkpen.c src/client/dial.c src/base/wire.c)
set_target_properties(libforkpen PROPERTIES OUTPUT_NAME forkpen VERSION ${PROJECT_VERSION}
  SOVERSION 0 C_VISIBILITY_PRESET hidden PUBLIC_HEADER src/library/forkpen.h
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
configure_file(src/library/forkpen.pc.in ${generated}/forkpen.pc @ONLY)

install(TARGETS libforkpen LIBRARY DESTINATION lib PUBLIC_HEADER DESTINATION include)
install(FILES ${generated}/forkpen.pc DESTINATION lib/pkgconfig)
install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/forkpen TYPE BIN)
install(TARGETS forkpend forkpen-init forkpen-files)
