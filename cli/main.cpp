#include <glob.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <new>

#include "base/environment.hpp"
#include "matfuse/system.hpp"
#include "request.hpp"
#include "stages.hpp"

namespace matfuse::cli {
namespace {

// pip puts this program in PREFIX/bin, and OpenBLAS, NVRTC and cuBLAS under PREFIX/lib.
void find_python_packages() {
  char path[PATH_MAX];
  const std::string_view program(
      path, std::max<ssize_t>(readlink("/proc/self/exe", path, sizeof path), 0));
  const std::string own_prefix = std::string(program.substr(0, program.rfind('/') + 1)) + "..";
  for (const std::string_view prefix : {std::string_view(own_prefix), environment("VIRTUAL_ENV")}) {
    if (!prefix.starts_with('/')) continue;
    std::string pattern;
    for (const char c : prefix) pattern += c == '/' ? "/" : std::string{'\\', c};
    glob_t folders{};
    glob((pattern + "/lib/python3*/*-packages").c_str(), 0, nullptr, &folders);
    for (std::size_t i = 0; i < folders.gl_pathc; ++i) add_library_root(folders.gl_pathv[i]);
    globfree(&folders);
  }
}

ExitStatus run_command(int count, const char* const* arguments) {
  try {
    const std::optional<Request> request = parse_arguments(count, arguments);
    if (!request) return kSuccess;
    find_python_packages();
    return request->command(*request);
  } catch (const UsageError& error) {
    say(error.what());
    return kBadUsage;
  } catch (const std::bad_alloc&) {
    say("out of memory. Use smaller arrays.");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return kBadInput;
}

}  // namespace

ExitStatus info(const Request& /*request*/) {
  print(system_report());
  return kSuccess;
}

}  // namespace matfuse::cli

int main(int count, char** arguments) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file-size limit becomes an error, as a full disk is
  return matfuse::cli::run_command(count, arguments);
}
