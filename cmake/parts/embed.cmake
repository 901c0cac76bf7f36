# NVRTC compiles kernels at run time, so the library carries the text of its device headers.
file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cuh)
list(APPEND device_headers ${PROJECT_SOURCE_DIR}/src/device/scalar.hpp
                           ${PROJECT_SOURCE_DIR}/src/device/wide.hpp
                           ${PROJECT_SOURCE_DIR}/src/device/half.hpp
                           ${PROJECT_SOURCE_DIR}/src/device/moments.hpp
                           ${PROJECT_SOURCE_DIR}/include/matfuse/elementwise.def)
set(embedded ${PROJECT_BINARY_DIR}/embedded_headers.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${device_headers}" -DROOT=${PROJECT_SOURCE_DIR}
          -DOUTPUT=${embedded} -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  DEPENDS ${device_headers} ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
  COMMENT "Embedding the device headers"
  VERBATIM)
target_sources(matfuse PRIVATE ${embedded})
