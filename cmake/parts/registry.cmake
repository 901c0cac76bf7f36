# Each file in src/ops/rows/ defines a function of its own name. The registry is given their list,
# since a static library would drop a file that nothing refers to.
file(GLOB families CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/ops/rows/*.cpp)
list(TRANSFORM families REPLACE ".*/(.*)\\.cpp" "MATFUSE_FAMILY(\\1)\n")
string(JOIN "" families ${families})
file(CONFIGURE OUTPUT generated/families.def CONTENT "${families}")
set_property(SOURCE src/ops/registry.cpp APPEND PROPERTY INCLUDE_DIRECTORIES
                                                         ${PROJECT_BINARY_DIR}/generated)
