if(MATFUSE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)

  file(GLOB module_sources CONFIGURE_DEPENDS python/src/*.cpp)
  file(GLOB shortcuts CONFIGURE_DEPENDS python/src/shortcuts/*.cpp)
  nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${module_sources}
                      ${shortcuts})
  target_link_libraries(_core PRIVATE matfuse matfuse_internal)
  target_include_directories(_core PRIVATE python/src)
  # These are most of a warm call's time, and nanobind's own assertions are a twentieth of it.
  set_source_files_properties(python/src/call.cpp python/src/cupy.cpp python/src/dlpack.cpp
                              python/src/guards.cpp ${shortcuts} PROPERTIES COMPILE_OPTIONS -O2)
  target_compile_definitions(_core PRIVATE $<$<NOT:$<CONFIG:Debug>>:NDEBUG>)
  # Other modules in the process have their own copies of fmt and the like.
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

  if(SKBUILD)
    install(TARGETS _core LIBRARY DESTINATION matfuse COMPONENT python)
  else()
    # Beside the package's source, so that PYTHONPATH=python is a working installation.
    set(MATFUSE_MODULE_DIR ${PROJECT_SOURCE_DIR}/python/matfuse CACHE PATH "Where the module goes")
    set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${MATFUSE_MODULE_DIR})
  endif()
endif()
