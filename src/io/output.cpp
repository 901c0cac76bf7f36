#include "io/output.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <cstring>
#include <tuple>

#include "base/check.hpp"

namespace matfuse::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const std::string& name, int error = errno) {
  fail(ErrorKind::io, "{}: cannot be written: {}.", name, std::strerror(error));
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

struct Destination {
  fs::path path;
  bool exists = false;
  bool is_direct = false;
  struct stat status = {};
};

Destination find_destination(const std::string& name) {
  Destination to{.path = name};
  if (name.empty()) fail(ErrorKind::io, "the output's name is empty. Give a file, or '-'.");
  to.exists = stat(name.c_str(), &to.status) == 0;
  if (!to.exists && errno != ENOENT) fail_to_write(name);
  if (S_ISDIR(to.status.st_mode)) fail_to_write(name, EISDIR);
  // A rename would replace even a file that is read-only.
  if (to.exists && access(name.c_str(), W_OK) != 0) fail_to_write(name);
  to.is_direct = to.exists && !S_ISREG(to.status.st_mode);

  // stat has shown that the links have no loop. The last may point at a file that is yet to be.
  std::error_code absent;
  while (!to.is_direct && fs::is_symlink(to.path, absent)) {
    // /dev/stdout and its like lead through /proc to a file that someone else holds open.
    struct statfs system = {};
    const fs::path folder = folder_of(to.path);
    to.is_direct = statfs(folder.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    if (!to.is_direct) to.path = folder / fs::read_symlink(to.path);
  }
  if (!to.is_direct && access(folder_of(to.path).c_str(), W_OK | X_OK) != 0) {
    fail(ErrorKind::io, "{}: cannot be written in the folder {}: {}.", name,
         folder_of(to.path).string(), std::strerror(errno));
  }
  return to;
}

bool is_standard_output(const struct stat& file) {
  struct stat stream = {};
  return fstat(STDOUT_FILENO, &stream) == 0 && stream.st_dev == file.st_dev &&
         stream.st_ino == file.st_ino;
}

}  // namespace

void Output::check(const std::string& path) {
  if (path != "-") find_destination(path);
}

Output::Output(const std::string& path, Progress progress)
    : name_(path == "-" ? "standard output" : path), progress_(std::move(progress)) {
  const Destination to = path == "-" ? Destination{.is_direct = true} : find_destination(path);
  if (to.is_direct) {
    // Sharing standard output's position keeps this in order with what else is printed.
    file_ = Descriptor(path == "-" || is_standard_output(to.status)
                           ? dup(STDOUT_FILENO)
                           : open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_) fail_to_write(name_);
    return;
  }

  destination_ = to.path;
  const mode_t mode = to.exists ? to.status.st_mode & 0777 : 0666;
  for (int attempt = 0; !file_; ++attempt) {
    temporary_ = folder_of(to.path) / fmt::format(".matfuse-{}-{}.tmp", getpid(), attempt);
    file_ = Descriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file_ && errno != EEXIST) fail_to_write(name_);
  }
  if (to.exists) {
    // Not every user or file system allows these, and the contents matter more.
    std::ignore = fchown(*file_, to.status.st_uid, to.status.st_gid);
    fchmod(*file_, mode);
  }
}

Output::~Output() {
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void Output::write(std::string_view bytes) {
  while (!bytes.empty()) {
    poll_interrupt();
    const ssize_t count = ::write(*file_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to_write(name_);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void Output::report(double fraction) const {
  if (progress_) progress_(fraction);
}

void Output::commit() {
  // A network file system may report a full disk only on closing.
  if (close(file_.release()) != 0) fail_to_write(name_);
  if (temporary_.empty()) return;
  std::error_code error;
  fs::rename(temporary_, destination_, error);
  if (error) fail_to_write(name_, error.value());
  temporary_.clear();
}

}  // namespace matfuse::io
