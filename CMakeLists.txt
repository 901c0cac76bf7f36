cmake_minimum_required(VERSION 3.22)
project(matfuse VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Matrix pipelines, planned and fused for tensor cores and CPUs")

option(MATFUSE_TESTS "Build the C++ tests" OFF)
option(MATFUSE_PYTHON "Build the Python module" OFF)
set(MATFUSE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Planning gains nothing from more than -O1, which builds far sooner. Loops over data ask for more.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

# Without contraction, fused code rounds exactly as the same operations do one at a time.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
if(MATFUSE_SANITIZE)
  # -O1, or a check of every pointer besides AddressSanitizer's, would double the time to build.
  add_compile_options(-fsanitize=${MATFUSE_SANITIZE} -fno-sanitize-recover=all -g1 -Og
                      -fno-sanitize=null,alignment,vptr,object-size,pointer-overflow,nonnull-attribute)
  add_link_options(-fsanitize=${MATFUSE_SANITIZE})
endif()

find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(matfuse STATIC ${sources})
add_library(matfuse::matfuse ALIAS matfuse)
target_compile_features(matfuse PUBLIC cxx_std_20)
target_include_directories(matfuse PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(matfuse PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# For code in this repository that reaches behind the public headers.
add_library(matfuse_internal INTERFACE)
target_include_directories(matfuse_internal INTERFACE src)
target_link_libraries(matfuse PRIVATE $<BUILD_INTERFACE:matfuse_internal>)

file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

if(MATFUSE_SANITIZE)
  include(cmake/batches.cmake)
endif()
