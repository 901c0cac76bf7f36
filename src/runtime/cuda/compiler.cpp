#include "runtime/cuda/compiler.hpp"

#include <algorithm>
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
SharedLibrary load_nvrtc() {
  SharedLibrary::Search search = toolkit_library("NVRTC", "nvrtc", "cuda_nvrtc");
  search.objection = [](const SharedLibrary& library) -> std::string {
    const Version version(library);
    if (version.number() >= kOldestVersion) return {};
    return fmt::format("is version {}, but 12.4 or later is needed", version.text());
  };
  return SharedLibrary(search);
}

struct Nvrtc : NvrtcApi {
  Version version{library};
  std::vector<int> architectures;  // in rising order
  std::string identity;

  Nvrtc() : NvrtcApi{load_nvrtc()} {
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    architectures.resize(count);
    nvrtcGetSupportedArchs(architectures.data());

    // Patch releases share a version number, but not a size.
    std::error_code ignored;
    identity = fmt::format("NVRTC {} of {} bytes\n", version.text(),
                           std::filesystem::file_size(library.path(), ignored));

    // NVRTC opens this by its bare name, which the loader cannot find inside some wheels.
    library.load_neighbour("libnvrtc-builtins.so." + version.text());
  }
};

const Nvrtc& nvrtc() {
  static constinit LoadedOnce<Nvrtc> loaded;
  return unless_forked(loaded.get([] { return new const Nvrtc; }));
}

struct Options {
  std::vector<std::string> flags = {
      "--std=c++20",
      "--fmad=false",
      "--device-as-default-execution-space",
      "--ptxas-options=-v",
      "--diag-suppress=177,550",  // generic code leaves some names unused
  };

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
    flags.push_back(fmt::format("--gpu-architecture={}_{}{}", stops_at_ptx ? "compute" : "sm",
                                newer[-1], architecture == 90 && !stops_at_ptx ? "a" : ""));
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

Binary compile_one(const std::string& source, const Options& options) {
  if (logging(LogLevel::source)) log_line("generated source:\n" + source);
  std::vector<const Header*> headers;
  collect_headers(source, headers);

  std::string key = nvrtc().identity;
  for (const std::string& option : options.flags) key += option + "\n";
  for (const Header* header : headers) {
    key += fmt::format("{} {:016x}\n", header->name, checksum(header->text));
  }
  key += source;

  const auto start = std::chrono::steady_clock::now();
  std::optional<Binary> binary = find_in_cache(key);
  const bool was_cached = binary.has_value();
  if (!was_cached) {
    binary = run_nvrtc(source, headers, options);
    add_to_cache(key, *binary);
  }
  if (logging(LogLevel::kernels)) {
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    log_line(fmt::format("kernel {:016x} {} in {:.1f} ms", checksum(key),
                         was_cached ? "read from the cache" : "compiled", time.count()));
  }
  return std::move(*binary);
}

}  // namespace

std::vector<Binary> compile(const std::vector<const std::string*>& sources, int architecture) {
  constexpr double kNanosecondsEach = 1e8;
  constexpr i64 kBytesEach = 512 << 20;
  if (sources.empty()) return {};
  const Options options(architecture);
  std::vector<Binary> binaries(sources.size());
  const auto work = [&](cpu::Pieces& pieces) {
    for (const i64 i : pieces) binaries[i] = compile_one(*sources[i], options);
  };
  cpu::in_parallel(std::ssize(sources), kNanosecondsEach, work,
                   static_cast<int>(ceil_div(memory_limit(), kBytesEach)));
  return binaries;
}

std::string compiler_version() {
  return fmt::format("{} ({})", nvrtc().version.text(), nvrtc().library.path());
}

}  // namespace matfuse::runtime::cuda
