// Finding NVIDIA's libraries.
//
// matfuse declares the little of them that it uses, and so builds without the CUDA toolkit. Each
// type, field and constant has a line of its own in a header, and a comment with NVIDIA's name for
// it. From those, test_declarations.py checks everything against the toolkit's headers.
#pragma once

#include <string>
#include <type_traits>

#include "runtime/shared_library.hpp"

// Declares a member that points to a function in the member `library`.
#define MATFUSE_IMPORT(name, ...)        \
  std::add_pointer_t<__VA_ARGS__> name = \
      reinterpret_cast<std::add_pointer_t<__VA_ARGS__>>(library.require(#name))

namespace matfuse::runtime::cuda {

// CUDA 12.4, the first version whose graphs can loop.
constexpr int kOldestVersion = 12040;

// Loading the driver does not start it.
SharedLibrary load_driver_library();
int driver_version(const SharedLibrary& driver);

// The search for lib<name>.so, in a major version that the driver can run. `wheel` is its folder in
// CUDA 12's wheels. Its own major version is `lag` less than the toolkit's.
SharedLibrary::Search toolkit_library(const std::string& title, const std::string& name,
                                      const std::string& wheel, int lag = 0);

// Fails unless the status that a library gave is 0. `doing` begins the message.
void check_status(const SharedLibrary& library, int status, int out_of_memory, const char* doing);

[[noreturn]] void raise_forked();

// For what a LoadedOnce gives.
template <class Library>
const Library& unless_forked(const Library* library) {
  if (!library) raise_forked();
  return *library;
}

}  // namespace matfuse::runtime::cuda
