# fmt's headers, which src/base/fmt.cpp compiles. They come from the system; or from a Python
# package, which is how pip gets them and how a machine with PyTorch builds offline; or upstream.
if(Python_EXECUTABLE)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*sys.path, sep=';', end='')"
                  OUTPUT_VARIABLE python_folders)
endif()
# xchar.h came with fmt 8, the first that checks formats as they compile.
find_path(FMT_INCLUDE_DIR fmt/xchar.h PATHS ${python_folders}
          PATH_SUFFIXES cmeel.prefix/include torch/include NO_CACHE)
if(NOT FMT_INCLUDE_DIR)
  message(STATUS "Fetching fmt. Installing libfmt-dev would avoid that.")
  include(FetchContent)
  FetchContent_Declare(fmt GIT_REPOSITORY https://github.com/fmtlib/fmt GIT_TAG 12.2.0
                       GIT_SHALLOW ON SOURCE_SUBDIR include)  # which has nothing to build
  FetchContent_MakeAvailable(fmt)
  set(FMT_INCLUDE_DIR ${fmt_SOURCE_DIR}/include)
endif()

target_include_directories(matfuse_internal SYSTEM INTERFACE ${FMT_INCLUDE_DIR})
# <fmt/core.h> has fmt::format in every version, and in Debian's it compiles far sooner.
target_compile_definitions(matfuse_internal INTERFACE FMT_DEPRECATED_HEAVY_CORE)
