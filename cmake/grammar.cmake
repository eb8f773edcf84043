# The bash grammar for tree-sitter, which no distribution packages. npm fetches it into the build
# folder once; to build offline, name a copy of the archive in FORKPEN_BASH_GRAMMAR.
set(grammar_version 0.23.3)
set(grammar_sha256 10f4d67f56e07bc6cc34c49afb34e232269c1e0a19933880dfdb5dd738a8fc7d)
set(grammar_folder ${CMAKE_BINARY_DIR}/tree-sitter-bash-${grammar_version})
set(FORKPEN_BASH_GRAMMAR "" CACHE FILEPATH "A copy of tree-sitter-bash-${grammar_version}.tgz")

pkg_check_modules(TREE_SITTER IMPORTED_TARGET tree-sitter)
if(NOT TREE_SITTER_FOUND)
  message(FATAL_ERROR "tree-sitter is missing: install libtree-sitter-dev, or run ./dev build")
endif()

function(fetch_grammar)
  set(other_way "or pass -DFORKPEN_BASH_GRAMMAR=/path/to/tree-sitter-bash-${grammar_version}.tgz")
  find_program(NPM npm)
  if(NOT NPM)
    message(FATAL_ERROR "npm is missing, and fetches the bash grammar: install it, ${other_way}")
  endif()
  # npm fails without a cache that it can write.
  execute_process(COMMAND test -w "$ENV{HOME}" RESULT_VARIABLE is_homeless)
  if(is_homeless AND NOT DEFINED ENV{npm_config_cache})
    set(cache --cache ${CMAKE_BINARY_DIR}/npm-cache)
  endif()
  execute_process(
    COMMAND ${NPM} pack tree-sitter-bash@${grammar_version} --prefer-offline --ignore-scripts
      --loglevel error --no-update-notifier ${cache}
    WORKING_DIRECTORY ${CMAKE_BINARY_DIR} OUTPUT_QUIET RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "npm cannot fetch the bash grammar: check the network, ${other_way}")
  endif()
endfunction()

if(NOT EXISTS ${grammar_folder}/unpacked)
  set(archive ${FORKPEN_BASH_GRAMMAR})
  if(NOT archive)
    fetch_grammar()
    set(archive ${grammar_folder}.tgz)
  endif()
  file(SHA256 ${archive} sha256)
  if(NOT sha256 STREQUAL grammar_sha256)
    message(FATAL_ERROR "${archive} has the SHA-256 ${sha256}, not ${grammar_sha256}")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${grammar_folder}
    PATTERNS package/src package/LICENSE)
  file(TOUCH ${grammar_folder}/unpacked)
endif()

set(grammar_sources ${grammar_folder}/package/src)
add_library(bash_grammar OBJECT ${grammar_sources}/parser.c ${grammar_sources}/scanner.c)
target_include_directories(bash_grammar PRIVATE ${grammar_sources})
target_compile_options(bash_grammar PRIVATE -w -g0)
# src/policy/shell/grammar.c wraps this function.
set_source_files_properties(${grammar_sources}/scanner.c PROPERTIES COMPILE_DEFINITIONS
  "NDEBUG;tree_sitter_bash_external_scanner_serialize=fp_bash_scanner_serialize")
if(FORKPEN_SANITIZE)
  set_source_files_properties(${grammar_sources}/scanner.c PROPERTIES
    COMPILE_OPTIONS -fsanitize=address)
endif()
target_sources(forkpen_server PRIVATE $<TARGET_OBJECTS:bash_grammar>)
target_link_libraries(forkpen_server PUBLIC PkgConfig::TREE_SITTER)
install(FILES ${grammar_folder}/package/LICENSE DESTINATION share/doc/forkpen
  RENAME LICENSE.tree-sitter-bash)
