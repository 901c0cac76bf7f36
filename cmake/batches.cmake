# Compiles sources several at a time, which suits a build that is made once and never edited.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
set(batches_py ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/batches.py)

foreach(target matfuse matfuse_cli matfuse_tests _core)
  if(NOT TARGET ${target})
    continue()
  endif()
  get_target_property(files ${target} SOURCES)
  list(REMOVE_ITEM files ${embedded})
  foreach(file ${files})
    # The sanitizers' checks keep loops from being vectorised, so only products repay -O2.
    get_source_file_property(options ${file} COMPILE_OPTIONS)
    if("-O2" IN_LIST options AND NOT file MATCHES "/tile_loops\\.cpp$")
      set_property(SOURCE ${file} APPEND PROPERTY COMPILE_OPTIONS -Og)
    endif()
  endforeach()
  execute_process(COMMAND ${batches_py} group ${files} OUTPUT_VARIABLE batches
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" batches "${batches}")
  foreach(batch ${batches})
    string(REPLACE "|" ";" members ${batch})
    list(FIND batches ${batch} number)
    # CMake leaves out a file that has options of its own.
    set_property(SOURCE ${members} PROPERTY UNITY_GROUP ${number})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        CXX_COMPILER_LAUNCHER "${batches_py};compile;${CMAKE_CXX_COMPILER_LAUNCHER}")
endforeach()
