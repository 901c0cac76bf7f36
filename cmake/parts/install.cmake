# The shared library, and what `cmake --install` lays down. A wheel has neither.
if(SKBUILD)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# It is linked from the static library's objects, and never unloaded, since its threads live on.
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_library(matfuse_shared SHARED $<TARGET_OBJECTS:matfuse>)
add_dependencies(matfuse_shared matfuse)
target_compile_features(matfuse_shared INTERFACE cxx_std_20)
target_include_directories(matfuse_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(matfuse_shared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(matfuse_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(matfuse_shared PROPERTIES
  OUTPUT_NAME matfuse
  EXPORT_NAME matfuse
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(matfuse PROPERTIES EXPORT_NAME static)

install(TARGETS matfuse matfuse_shared EXPORT matfuse-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS matfuse_cli)
install(DIRECTORY include/matfuse TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/matfuse)
write_basic_package_version_file(matfuse-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT matfuse-targets NAMESPACE matfuse:: DESTINATION ${package_folder})
install(FILES cmake/matfuse-config.cmake ${PROJECT_BINARY_DIR}/matfuse-config-version.cmake
        DESTINATION ${package_folder})

# Its paths are relative to itself, so that `cmake --install --prefix` may put it anywhere.
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH includes_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/matfuse.pc.in matfuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/matfuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
