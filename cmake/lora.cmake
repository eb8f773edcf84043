# forkpen-lora is a custom tool that the installation ships. It is static, so that it runs in any
# image, and takes the OpenBLAS with no threads, which would count against a sandbox's processes.
set(tools_folder ${CMAKE_BINARY_DIR}/lib/forkpen/tools)
find_library(OPENBLAS libopenblas.a PATH_SUFFIXES openblas-serial REQUIRED)
find_path(CBLAS_HEADERS cblas.h PATH_SUFFIXES openblas-serial openblas REQUIRED)
file(GLOB lora_sources CONFIGURE_DEPENDS src/lora/*.c)
add_executable(forkpen-lora ${lora_sources} src/base/error.c src/base/files.c
  src/base/units.c)
set_target_properties(forkpen-lora PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${tools_folder})
target_include_directories(forkpen-lora SYSTEM PRIVATE ${INSIDE_INCLUDE_DIRS} ${CBLAS_HEADERS})
target_compile_options(forkpen-lora PRIVATE -O3)
target_link_libraries(forkpen-lora lapacke ${OPENBLAS} gfortran
  $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:quadmath> jansson crypto ${INSIDE_STATIC_LDFLAGS})
link_for_any_root(forkpen-lora)
target_link_options(forkpen-lora PRIVATE $<$<NOT:$<BOOL:${FORKPEN_SANITIZE}>>:-s>)

file(GLOB lora_manifests src/lora/tools/*.json)
foreach(manifest ${lora_manifests})
  get_filename_component(name ${manifest} NAME)
  configure_file(${manifest} ${tools_folder}/${name} COPYONLY)
endforeach()
install(TARGETS forkpen-lora DESTINATION lib/forkpen/tools)
install(FILES ${lora_manifests} DESTINATION lib/forkpen/tools)
