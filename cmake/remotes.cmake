# The aws provider's relay, as text inside the server.
set(relay ${CMAKE_SOURCE_DIR}/src/providers/aws/relay.py)
set_source_files_properties(src/providers/aws/relay.c PROPERTIES OBJECT_DEPENDS ${relay}
  COMPILE_DEFINITIONS RELAY_SOURCE="${relay}")
