#include "runtime/cuda/compiler.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <memory>

#include "base/check.hpp"
#include "base/fork.hpp"
#include "base/limits.hpp"
#include "base/log.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/cuda/embedded_headers.hpp"
#include "runtime/cuda/nvrtc.hpp"

namespace matfuse::runtime::cuda {
namespace {

struct Version {
  int major = 0;
  int minor = 0;

  explicit Version(const SharedLibrary& library) {
    NvrtcProbe{library}.nvrtcVersion(&major, &minor);
  }
  int number() const { return 1000 * major + 10 * minor; }  // as the driver counts
  std::string text() const { return fmt::format("{}.{}", major, minor); }
};

// An array library may have brought an old copy, which is then the first to be found.
SharedLibrary::Search search_for_nvrtc() {
  SharedLibrary::Search search = toolkit_library("NVRTC", "nvrtc", "cuda_nvrtc");
  search.objection = [](const SharedLibrary& library) -> std::string {
    const Version version(library);
    if (version.number() >= kOldestVersion) return {};
    return fmt::format("is version {}, but 12.4 or later is needed", version.text());
  };
  return search;
}

// No two releases are of one size.
std::string identity_of(const std::filesystem::path& library) {
  std::error_code ignored;
  return fmt::format("{} of {} bytes\n", library.filename().native(),
                     std::filesystem::file_size(library, ignored));
}

struct Nvrtc : NvrtcApi {
  Version version{library};
  std::vector<int> architectures;  // in rising order
  std::string identity = identity_of(library.path());

  Nvrtc() : NvrtcApi{SharedLibrary(search_for_nvrtc())} {
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    architectures.resize(count);
    nvrtcGetSupportedArchs(architectures.data());

    // NVRTC opens this by its bare name, which the loader cannot find inside some wheels.
    library.load_neighbour("libnvrtc-builtins.so." + version.text());
  }
};

constinit LoadedOnce<Nvrtc> loaded_nvrtc;

const Nvrtc& nvrtc() {
  return unless_forked(loaded_nvrtc.get([] { return new const Nvrtc; }));
}

// Loading NVRTC takes longer than all else in a first call whose kernels are cached. Its file is
// enough to find them by, since one that would be passed over has never compiled any.
std::string expected_identity() {
  if (loaded_nvrtc.if_loaded()) return nvrtc().identity;
  const std::optional<std::string> path = SharedLibrary::first_candidate(search_for_nvrtc());
  return path ? identity_of(*path) : nvrtc().identity;
}

constexpr std::array kFlags = {
    "--std=c++20",
    "--fmad=false",
    "--device-as-default-execution-space",
    "--ptxas-options=-v",
    "--diag-suppress=177,550",  // generic code leaves some names unused
};

// The architecture with the features that are its alone.
std::string name_of(int architecture) {
  return fmt::format("sm_{}{}", architecture, architecture == 90 ? "a" : "");
}

struct Options {
  std::vector<std::string> flags{kFlags.begin(), kFlags.end()};

  // For a GPU that NVRTC has not heard of, the driver finishes what was compiled for an older one.
  bool stops_at_ptx = false;

  explicit Options(int architecture) {
    const std::vector<int>& known = nvrtc().architectures;
    const auto newer = std::upper_bound(known.begin(), known.end(), architecture);
    if (newer == known.begin()) {
      fail(ErrorKind::device,
           "compiling a kernel: NVRTC {} no longer supports sm_{}. Install an older one.",
           compiler_version(), architecture);
    }
    stops_at_ptx = newer[-1] != architecture;
    flags.push_back("--gpu-architecture=" +
                    (stops_at_ptx ? fmt::format("compute_{}", newer[-1]) : name_of(architecture)));
    // NVRTC's own cache would start the driver, and lose the assembler's report.
    if (nvrtc().version.number() >= 12090) flags.emplace_back("--no-cache");
  }
};

// Adds the headers that `text` includes, directly or not.
void collect_headers(std::string_view text, std::vector<const Header*>& found) {
  constexpr std::string_view kDirective = "#include \"";
  for (size_t at = text.find(kDirective); at != text.npos; at = text.find(kDirective, at)) {
    at += kDirective.size();
    const std::string_view name = text.substr(at, text.find('"', at) - at);
    for (const Header* header = kEmbeddedHeaders; header->name; ++header) {
      if (header->name != name || std::count(found.begin(), found.end(), header) > 0) continue;
      found.push_back(header);
      collect_headers(header->text, found);
    }
  }
}

Binary run_nvrtc(const std::string& source, const std::vector<const Header*>& headers,
                 const Options& options) {
  const Nvrtc& api = nvrtc();
  std::vector<const char*> names, texts, flags;
  for (const Header* header : headers) {
    names.push_back(header->name);
    texts.push_back(header->text);
  }
  flags.reserve(options.flags.size());
  for (const std::string& option : options.flags) flags.push_back(option.c_str());

  NvrtcProgram program = nullptr;
  NvrtcStatus status = api.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu",
                                              std::ssize(headers), texts.data(), names.data());
  const auto destroy = [&](NvrtcProgram done) { api.nvrtcDestroyProgram(&done); };
  const std::unique_ptr<OpaqueProgram, decltype(destroy)> owner(program, destroy);
  const auto fetch = [&](auto* get_size, auto* get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) get(program, bytes.data());
    return bytes;
  };

  if (status == 0) status = api.nvrtcCompileProgram(program, std::ssize(flags), flags.data());
  std::string log = fetch(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog);
  log.resize(std::min(log.size(), log.find('\0')));
  if (status == 0) {
    return {options.stops_at_ptx ? fetch(api.nvrtcGetPTXSize, api.nvrtcGetPTX)
                                 : fetch(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN),
            std::move(log)};
  }

  if (status == kNvrtcOutOfMemory) {
    fail(ErrorKind::memory, "compiling a kernel: the host is out of memory. Free some and retry.");
  }
  fail(ErrorKind::internal,
       "internal error: a generated kernel does not compile with NVRTC {}. Please report it, with "
       "the source that MATFUSE_LOG=3 prints.\n{}",
       compiler_version(), log);
}

class Compilation {
 public:
  Compilation(const std::string& source, int architecture) : source_(source) {
    if (logging(LogLevel::source)) log_line("generated source:\n" + source);
    collect_headers(source, headers_);
    key_ = fmt::format("{} {}\n", name_of(architecture), fmt::join(kFlags, " "));
    for (const Header* header : headers_) {
      key_ += fmt::format("{} {:016x}\n", header->name, checksum(header->text));
    }
    key_ += source;
  }

  std::optional<Binary> cached(const std::string& compiler) const {
    std::optional<Binary> binary = find_in_cache(compiler + key_);
    if (binary) log(compiler, "read from the cache");
    return binary;
  }

  Binary run(const Options& options) const {
    const std::string& compiler = nvrtc().identity;
    if (std::optional<Binary> binary = cached(compiler)) return *std::move(binary);
    const auto start = std::chrono::steady_clock::now();
    Binary binary = run_nvrtc(source_, headers_, options);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    add_to_cache(compiler + key_, binary);
    log(compiler, fmt::format("compiled in {:.1f} ms", time.count()));
    return binary;
  }

 private:
  void log(const std::string& compiler, std::string_view outcome) const {
    if (!logging(LogLevel::kernels)) return;
    log_line(fmt::format("kernel {:016x} {}", checksum(compiler + key_), outcome));
  }

  const std::string& source_;
  std::vector<const Header*> headers_;
  std::string key_;  // all that the binary depends on, but the compiler
};

}  // namespace

std::vector<Binary> compile(const std::vector<const std::string*>& sources, int architecture) {
  constexpr double kNanosecondsEach = 1e8;
  constexpr i64 kBytesEach = 512 << 20;
  if (sources.empty()) return {};
  const std::string compiler = expected_identity();
  std::vector<Binary> binaries(sources.size());
  std::vector<std::pair<Compilation, Binary*>> missing;
  for (size_t i = 0; i < sources.size(); ++i) {
    Compilation compilation(*sources[i], architecture);
    if (std::optional<Binary> binary = compilation.cached(compiler)) {
      binaries[i] = *std::move(binary);
    } else {
      missing.emplace_back(std::move(compilation), &binaries[i]);
    }
  }
  if (missing.empty()) return binaries;

  const Options options(architecture);
  const auto work = [&](cpu::Pieces& pieces) {
    for (const i64 i : pieces) *missing[i].second = missing[i].first.run(options);
  };
  cpu::in_parallel(std::ssize(missing), kNanosecondsEach, work,
                   static_cast<int>(ceil_div(memory_limit(), kBytesEach)));
  return binaries;
}

std::string compiler_version() {
  return fmt::format("{} ({})", nvrtc().version.text(), nvrtc().library.path());
}

}  // namespace matfuse::runtime::cuda
