#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace matfuse::runtime {

// A library that is loaded at run time, so that one build works with it and without it.
class SharedLibrary {
 public:
  struct Search {
    std::string title;                       // such as "NVRTC"
    std::vector<std::string> files;          // in order of preference; `*` matches any text
    std::vector<std::string> wheel_folders;  // where pip puts it, under site-packages
    std::string remedy;                      // what a user can do if it is missing

    // Why a copy will not do, such as "is too old", or nothing if it will.
    std::function<std::string(const SharedLibrary&)> objection;
  };

  // Looks among the libraries already loaded, then in wheels, conda, the system and the CUDA
  // toolkit; or, if MATFUSE_LIBRARY_PATH lists folders, only in those. A failure lists the places
  // tried. The library is never unloaded.
  explicit SharedLibrary(const Search& search);

  // These load nothing.
  static std::optional<SharedLibrary> if_loaded(const std::string& file);
  static std::vector<std::string> loaded_paths();

  // Nor does this. The file that a search would try first, or nothing if that is up to the system.
  static std::optional<std::string> first_candidate(const Search& search);

  void* find(const char* symbol) const;  // null if it is missing
  void* require(const char* symbol) const;
  const std::string& path() const { return path_; }

  // Loads a library from the same folder, if it is there.
  void load_neighbour(const std::string& file) const;

 private:
  explicit SharedLibrary(void* handle);

  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace matfuse::runtime
