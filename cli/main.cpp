#include <csignal>
#include <filesystem>
#include <new>

#include "base/environment.hpp"
#include "matfuse/system.hpp"
#include "request.hpp"
#include "stages.hpp"

namespace matfuse::cli {
namespace {

// pip puts this program in PREFIX/bin, and OpenBLAS, NVRTC and cuBLAS under PREFIX/lib.
void find_python_packages() {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::path own_prefix =
      fs::read_symlink("/proc/self/exe", absent).parent_path().parent_path();
  for (const fs::path& prefix : {own_prefix, fs::path(environment("VIRTUAL_ENV"))}) {
    if (!prefix.is_absolute()) continue;
    for (const fs::path& python : fs::directory_iterator(prefix / "lib", absent)) {
      if (!python.filename().string().starts_with("python3")) continue;
      for (const fs::path& folder : {python / "site-packages", python / "dist-packages"}) {
        if (fs::is_directory(folder, absent)) add_library_root(folder.string());
      }
    }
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
