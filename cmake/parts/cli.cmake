# The matfuse program.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(matfuse_cli ${cli_sources})
set_target_properties(matfuse_cli PROPERTIES OUTPUT_NAME matfuse)
target_include_directories(matfuse_cli PRIVATE cli)
target_link_libraries(matfuse_cli PRIVATE matfuse matfuse_internal Threads::Threads)
set_property(SOURCE cli/chain_input.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)

if(SKBUILD)
  install(TARGETS matfuse_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
