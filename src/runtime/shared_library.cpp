#include "runtime/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <fnmatch.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/check.hpp"
#include "base/environment.hpp"
#include "base/fork.hpp"
#include "matfuse/system.hpp"

namespace matfuse {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr int kMode = RTLD_NOW | RTLD_LOCAL;

// In a list of folders, this leaves the search to the loader.
constexpr const char* kSystem = "the system's library path";

// Only under lock_tables(). It is never destroyed, as a thread may still be searching at exit.
Names& roots() {
  static auto& folders = *new Names;
  return folders;
}

Names pinned_folders() {
  Names folders;
  std::istringstream list{std::string(environment("MATFUSE_LIBRARY_PATH"))};
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder);
  }
  return folders;
}

Names usual_folders(const Names& wheel_folders) {
  Names folders;
  const auto add = [&](const fs::path& prefix, const std::string& folder) {
    if (!prefix.empty()) folders.push_back(prefix / folder);
  };
  for (const auto lock = lock_tables(); const std::string& root : roots()) {
    for (const std::string& wheel : wheel_folders) add(root, wheel);
    folders.push_back(root);
  }
  add(environment("CONDA_PREFIX"), "lib");
  folders.emplace_back(kSystem);
  add(environment("CUDA_HOME"), "lib64");
  add(environment("CUDA_PATH"), "lib64");
  add("/usr/local/cuda", "lib64");
  return folders;
}

// Empty if nothing in the folder matches.
fs::path locate(const fs::path& folder, const std::string& pattern) {
  std::error_code unreadable;
  if (fs::exists(folder / pattern, unreadable)) return folder / pattern;
  if (pattern.find('*') == std::string::npos) return {};
  for (const fs::path& entry : fs::directory_iterator(folder, unreadable)) {
    if (fnmatch(pattern.c_str(), entry.filename().c_str(), 0) == 0) return entry;
  }
  return {};
}

// Where a search looks.
struct Places {
  Names folders = pinned_folders();
  bool are_pinned = !folders.empty();

  explicit Places(const runtime::SharedLibrary::Search& search) {
    if (!are_pinned) folders = usual_folders(search.wheel_folders);
  }
};

}  // namespace

void add_library_root(const std::string& folder) {
  const auto lock = lock_tables();
  if (!folder.empty() && std::count(roots().begin(), roots().end(), folder) == 0) {
    roots().push_back(folder);
  }
}

namespace runtime {

SharedLibrary::SharedLibrary(const Search& search) {
  const auto [folders, are_pinned] = Places(search);
  const UsingLoader using_loader;

  std::string refusals;
  const auto takes = [&](void* handle) {
    if (!handle) return false;
    *this = SharedLibrary(handle);
    const std::string objection = search.objection ? search.objection(*this) : "";
    if (objection.empty()) return true;
    if (refusals.find(path_) == refusals.npos) refusals += fmt::format(" {} {}.", path_, objection);
    dlclose(handle);
    return false;
  };
  for (const std::string& file : search.files) {
    if (!are_pinned && takes(dlopen(file.c_str(), kMode | RTLD_NOLOAD))) return;
  }
  for (const std::string& file : search.files) {
    for (const std::string& folder : folders) {
      const fs::path path = folder == kSystem ? fs::path(file) : locate(folder, file);
      if (path.empty()) continue;
      void* handle = dlopen(path.c_str(), kMode);
      if (takes(handle)) return;
      if (!handle && folder != kSystem) {
        refusals += fmt::format(" Loading failed with \"{}\".", dlerror());
      }
    }
  }
  fail(ErrorKind::device, "{} was not found: looked for {} in {}{}.{} {}", search.title,
       fmt::join(search.files, ", "), fmt::join(folders, ", "),
       are_pinned ? " (MATFUSE_LIBRARY_PATH)" : "", refusals, search.remedy);
}

SharedLibrary::SharedLibrary(void* handle) : handle_(handle) {
  link_map* entry = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0) path_ = entry->l_name;
}

std::optional<SharedLibrary> SharedLibrary::if_loaded(const std::string& file) {
  const UsingLoader using_loader;
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle ? std::optional(SharedLibrary(handle)) : std::nullopt;
}

std::vector<std::string> SharedLibrary::loaded_paths() {
  const UsingLoader using_loader;
  Names paths;
  const auto note = [](dl_phdr_info* library, std::size_t, void* list) {
    static_cast<Names*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

std::optional<std::string> SharedLibrary::first_candidate(const Search& search) {
  const auto [folders, are_pinned] = Places(search);
  for (const std::string& file : search.files) {
    if (const auto loaded = are_pinned ? std::nullopt : if_loaded(file)) return loaded->path();
  }
  for (const std::string& file : search.files) {
    for (const std::string& folder : folders) {
      if (folder == kSystem) return {};
      if (const fs::path path = locate(folder, file); !path.empty()) return path.native();
    }
  }
  return {};
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (!address) {
    fail(ErrorKind::device, "{} has no function {}. Install a newer version of it.", path_, symbol);
  }
  return address;
}

void SharedLibrary::load_neighbour(const std::string& file) const {
  const UsingLoader using_loader;
  dlopen(fs::path(path_).replace_filename(file).c_str(), kMode);
}

}  // namespace runtime
}  // namespace matfuse
