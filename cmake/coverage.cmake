# Makes the programs that start on the host count their lines: see tests/coverage/counters.c.
set(counters ${CMAKE_SOURCE_DIR}/tests/coverage/counters)
add_library(counters INTERFACE)
target_sources(counters INTERFACE ${counters}.c)
target_compile_definitions(counters INTERFACE
  COUNTERS="${FORKPEN_COVERAGE}/$<TARGET_PROPERTY:NAME>")
target_link_options(counters INTERFACE --coverage -Wl,--wrap=__gcov_exit,-T,${counters}.ld)

# gcc's own fork and exec would clear the counters, which other processes share.
set(counting --coverage -O0 -fprofile-update=atomic -fdata-sections -fno-builtin)
target_compile_options(forkpen_server PRIVATE ${counting})
target_compile_options(toml_shim PRIVATE ${counting})

get_directory_property(test_folders SUBDIRECTORIES)
foreach(folder ${test_folders})
  get_directory_property(suites DIRECTORY ${folder} TESTS)
  list(APPEND unit_suites ${suites})
endforeach()
foreach(program forkpen forkpend forkpen-init forkpen-far libforkpen ${unit_suites})
  target_compile_options(${program} PRIVATE ${counting})
  set_property(TARGET ${program} APPEND PROPERTY LINK_LIBRARIES counters)
endforeach()
