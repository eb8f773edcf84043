cmake_minimum_required(VERSION 3.25)
project(forkpen VERSION 0.1.0 LANGUAGES C)

option(FORKPEN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FORKPEN_WERROR "Treat warnings as errors" OFF)
option(FORKPEN_FUZZ "With clang and FORKPEN_SANITIZE: build the fuzzer" OFF)
set(FORKPEN_COVERAGE "" CACHE PATH "Count the lines that run, in files in this folder")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE FP_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers -fstack-protector-strong -fstack-clash-protection
  -fno-omit-frame-pointer $<$<BOOL:${FORKPEN_WERROR}>:-Werror>)
include_directories(src)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  glib-2.0>=2.74 libcmark jansson sqlite3 libcrypto libssl libgit2 libmicrohttpd zlib yaml-0.1
  libcurl libarchive libzstd libpcre2-8)
find_library(HTTP_PARSER http_parser REQUIRED)

# Everything runs inside the server but these folders, which are programs of their own.
file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} src/*.c)
list(FILTER server_sources EXCLUDE
  REGEX "^src/(call|client|far|inside|isolate|library|lora|lua|server)/")
add_library(forkpen_server STATIC ${server_sources})
target_link_libraries(forkpen_server PUBLIC PkgConfig::LIBRARIES ${HTTP_PARSER} m)
if(FORKPEN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(forkpen_server PUBLIC ${sanitizers})
  target_link_options(forkpen_server PUBLIC ${sanitizers})
else()
  target_compile_options(forkpen_server PUBLIC -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

include(cmake/call.cmake)
include(cmake/environments.cmake)
include(cmake/grammar.cmake)
include(cmake/programs.cmake)
include(cmake/code.cmake)
include(cmake/far.cmake)
include(cmake/lora.cmake)
include(cmake/toml.cmake)
include(cmake/remotes.cmake)
include(cmake/web.cmake)

# All that is installed: every target so far, which leaves out the tests.
get_directory_property(installed_targets BUILDSYSTEM_TARGETS)
add_custom_target(programs)
add_dependencies(programs ${installed_targets})

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
if(FORKPEN_COVERAGE)
  include(cmake/coverage.cmake)
endif()
