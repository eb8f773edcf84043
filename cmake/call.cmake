# forkpen-call is `forkpen` inside a sandbox: static, so that it runs in any root, and small,
# because each view of the host gets a copy.
find_program(MUSL_GCC musl-gcc REQUIRED)
file(GLOB call_sources CONFIGURE_DEPENDS src/call/*.c)
set(call_program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/forkpen-call)
add_custom_command(OUTPUT ${call_program}
  COMMAND ${MUSL_GCC} -std=gnu17 -O2 -s -static -fstack-protector-strong -D_GNU_SOURCE
    -I${CMAKE_SOURCE_DIR}/src ${call_sources} -o ${call_program}
  DEPENDS ${call_sources} src/call/protocol.h src/isolate/protocol.h src/base/fd.h VERBATIM)
add_custom_target(call ALL DEPENDS ${call_program})
install(PROGRAMS ${call_program} TYPE BIN)
