# The routines' own loops over data.
file(GLOB routine_loops CONFIGURE_DEPENDS src/routines/*_loops.cpp)
set_property(SOURCE ${routine_loops} APPEND PROPERTY COMPILE_OPTIONS -O2 -ftree-vectorize)
