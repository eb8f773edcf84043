# The targets are built twice: into a unit suite that replays their seeds, and with FORKPEN_FUZZ
# and clang into the fuzzer.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
set(parts call/request client/dial inside/arrange inside/copy inside/draft inside/edit inside/globs
  inside/list inside/open inside/read inside/scanner inside/search inside/status inside/walk
  inside/write isolate/mounts isolate/request isolate/suspended library/forkpen lora/adapter
  lora/config lora/numbers lora/safetensors lua/values)
set(helpers far/metadata isolate/rename)
set(readers isolate/plan isolate/spawn)
foreach(list parts helpers readers)
  list(TRANSFORM ${list} REPLACE ".+" "${CMAKE_SOURCE_DIR}/src/\\0.c")
endforeach()
add_library(fuzz_parts OBJECT ${parts} ${helpers} ${readers})
# The server has other functions of these names.
target_compile_definitions(fuzz_parts PRIVATE fp_resolve=fp_resolve_inside
  fp_attach=fp_attach_mount)
# The sanitizers call these too, so they are replaced by file. See suspended.c and requests.c.
set_source_files_properties(${helpers} PROPERTIES COMPILE_DEFINITIONS
  "ioctl=helper_ioctl;pthread_create=helper_pthread_create;syscall=helper_syscall")
set_source_files_properties(${readers} PROPERTIES COMPILE_DEFINITIONS
  "calloc=reader_calloc;free=reader_free")
target_link_libraries(fuzz_parts PUBLIC forkpen_server ${INSIDE_LDFLAGS} ${LUA_LDFLAGS})
target_include_directories(fuzz_parts SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})
add_library(fuzz_targets OBJECT ${targets} files.c input.c properties.c runner.c seeds.c stand_in.c)
target_include_directories(fuzz_targets PUBLIC .)
target_link_libraries(fuzz_targets PUBLIC fuzz_parts $<TARGET_OBJECTS:fuzz_parts>)

# See stand_in.h.
foreach(name connect getaddrinfo posix_spawn posix_spawnp process_vm_readv g_get_monotonic_time
    g_usleep MHD_start_daemon SSL_get_servername fp_api_should_retry fp_authority_accept
    fp_builder_add_layer fp_db_transaction fp_dial fp_dial_secure fp_dispatch fp_dispatch_text
    fp_exec_listed fp_far_program_for fp_file_call fp_file_session_await fp_gateway_find fp_give_up
    fp_host_program_ask fp_http_listen fp_http_send fp_http_send_patiently fp_image_add
    fp_image_pull fp_inside_connect fp_look_up fp_mcp_peer_receive fp_moves_adopt
    fp_parcels_receive fp_pass_find fp_pass_stands fp_peer_with_life fp_peers fp_peers_each
    fp_pids_list fp_publish fp_read_file fp_request_await fp_request_strings fp_sandbox_settings
    fp_seccomp_identify fp_seccomp_is_native fp_shared_pull fp_shared_require_recent fp_site_load
    fp_site_order fp_storage_target fp_suspended_open fp_token_admit fp_token_admit_id
    fp_vault_load fp_warm_resume fp_warm_takes)
  target_link_options(fuzz_targets PUBLIC -Wl,--wrap=${name})
endforeach()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
add_library(fuzz_engine OBJECT EXCLUDE_FROM_ALL main.c mutate.c)
target_link_libraries(fuzz_engine PUBLIC forkpen_server)
if(FORKPEN_FUZZ)
  # clang takes a variable that is there for its cleanup to be unused.
  target_compile_options(forkpen_server PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link
    -Wno-unused-variable)
  # The edges that are counted are the product's alone.
  foreach(own fuzz_targets fuzz_engine)
    get_target_property(sources ${own} SOURCES)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
  endforeach()
  add_executable(forkpen-fuzz)
  target_link_libraries(forkpen-fuzz fuzz_engine fuzz_targets)
  target_link_options(forkpen-fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_executable(test_fuzz test_fuzz.c)
  target_link_libraries(test_fuzz fuzz_targets test_support)
  add_test(NAME test_fuzz COMMAND test_fuzz)
endif()
