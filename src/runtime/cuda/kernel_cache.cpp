#include "runtime/cuda/kernel_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/environment.hpp"
#include "base/shape.hpp"

namespace matfuse::runtime::cuda {
namespace {

namespace fs = std::filesystem;

// An entry is this, and then the key, the cubin and the log.
struct Preface {
  std::uint64_t checksum;  // of all that follows it
  std::uint64_t key_bytes;
  std::uint64_t cubin_bytes;
};

constexpr std::string_view kPrefix = "kernel-";
constexpr std::uintmax_t kLargestEntry = 1 << 28;

// Empty if there is nowhere to keep a cache.
fs::path folder() {
  if (fs::path chosen = environment("MATFUSE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "matfuse";
  }
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache/matfuse";
}

i64 capacity() { return bytes_setting("MATFUSE_CACHE_BYTES").value_or(256 << 20); }

fs::path path_for(std::string_view key) {
  return folder() / fmt::format("{}{:016x}", kPrefix, checksum(key));
}

std::string read_file(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size > kLargestEntry) return {};
  std::string bytes(size, '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

// Readers see the whole file or none of it.
void write_atomically(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  if (fs::create_directories(path.parent_path(), error)) {
    fs::permissions(path.parent_path(), fs::perms::owner_all, error);
  }
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool is_whole = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  const bool is_saved = close(file) == 0 && is_whole;
  if (is_saved) fs::rename(draft, path, error);
  if (!is_saved || error) fs::remove(draft, error);
}

struct Listing {
  struct File {
    fs::path path;
    i64 bytes;
    fs::file_time_type last_used;
  };
  std::vector<File> files;
  i64 bytes = 0;
};

// The folder may hold a user's own files, so only names of our form count: entries and drafts.
bool is_ours(std::string_view name) {
  constexpr size_t kDigits = 16, kDraftSuffix = 7;
  if (!name.starts_with(kPrefix)) return false;
  name.remove_prefix(kPrefix.size());
  if (name.size() == kDigits + kDraftSuffix && name[kDigits] == '.') name = name.substr(0, kDigits);
  return name.size() == kDigits && name.find_first_not_of("0123456789abcdef") == name.npos;
}

Listing list_entries() {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder(), error), end; entry != end; entry.increment(error)) {
    if (!is_ours(entry->path().filename().native())) continue;
    const auto bytes = static_cast<i64>(entry->file_size(error));
    if (error) continue;
    listing.files.push_back({entry->path(), bytes, entry->last_write_time(error)});
    listing.bytes += bytes;
  }
  return listing;
}

// Listing a full cache takes a while, so a process does it at its first write, and then each time
// that it has written a sixteenth of the capacity.
void evict_if_due(i64 written) {
  static std::atomic<i64> credit = 0;
  const i64 limit = capacity();
  if (credit.fetch_sub(written) > written) return;
  credit = limit / 16;

  Listing listing = list_entries();
  std::sort(listing.files.begin(), listing.files.end(),
            [](const auto& a, const auto& b) { return a.last_used < b.last_used; });
  for (const Listing::File& file : listing.files) {
    if (listing.bytes <= limit - limit / 16) break;
    std::error_code ignored;
    fs::remove(file.path, ignored);
    listing.bytes -= file.bytes;
  }
}

}  // namespace

std::uint64_t checksum(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

std::optional<Binary> find_in_cache(std::string_view key) {
  if (folder().empty() || capacity() == 0) return std::nullopt;
  const fs::path path = path_for(key);
  const std::string entry = read_file(path);
  if (entry.size() < sizeof(Preface) + key.size()) return std::nullopt;

  Preface preface = {};
  std::memcpy(&preface, entry.data(), sizeof preface);
  const std::string_view whole = entry;
  const std::string_view rest = whole.substr(sizeof preface + key.size());
  if (preface.checksum != checksum(whole.substr(sizeof preface.checksum)) ||
      preface.key_bytes != key.size() || preface.cubin_bytes > rest.size() ||
      whole.substr(sizeof preface, key.size()) != key) {
    return std::nullopt;
  }
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);  // eviction goes by this
  return Binary{std::string(rest.substr(0, preface.cubin_bytes)),
                std::string(rest.substr(preface.cubin_bytes))};
}

void add_to_cache(std::string_view key, const Binary& binary) {
  if (folder().empty()) return;
  Preface preface = {0, key.size(), binary.cubin.size()};
  std::string entry(reinterpret_cast<const char*>(&preface), sizeof preface);
  entry.append(key).append(binary.cubin).append(binary.log);
  preface.checksum = checksum(std::string_view(entry).substr(sizeof preface.checksum));
  std::memcpy(entry.data(), &preface, sizeof preface);

  write_atomically(path_for(key), entry);
  evict_if_due(std::ssize(entry));
}

std::string cache_report() {
  if (folder().empty()) return "none; set MATFUSE_CACHE_DIR to keep compiled kernels";
  const Listing listing = list_entries();
  return fmt::format("{} ({} kernels, {} of {})", folder().native(), listing.files.size(),
                     bytes_text(listing.bytes), bytes_text(capacity()));
}

}  // namespace matfuse::runtime::cuda
