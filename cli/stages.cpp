#include "stages.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "base/limits.hpp"
#include "io/output.hpp"
#include "io/source.hpp"
#include "io/table/cells.hpp"
#include "matfuse/system.hpp"
#include "progress.hpp"

namespace matfuse::cli {
namespace {

// Turns the signals that end a program into an exception, so that a temporary file is removed, and
// then lets them end it.
class DeferredSignals {
 public:
  DeferredSignals() {
    set_interrupt_check([] { return caught != 0; });
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      if (std::signal(number, remember) == SIG_IGN) std::signal(number, SIG_IGN);
    }
  }

  ~DeferredSignals() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
      if (std::signal(number, SIG_DFL) == SIG_IGN) std::signal(number, SIG_IGN);
    }
    if (caught != 0) std::raise(caught);
  }

 private:
  static void remember(int number) { caught = number; }

  static inline std::atomic<int> caught = 0;
};

// Whether writing there could wait for a reader, or appear on the screen.
bool is_stream(const std::string& path) {
  std::error_code unknown;
  return path == "-" || std::filesystem::is_other(path, unknown);
}

// The columns that were chosen for the array of this name, or else for every array.
std::vector<std::string> columns_of(const Request& request, std::string_view name) {
  std::vector<std::string> own, common;
  for (std::string_view list : request.column_lists) {
    const std::string_view prefix = list.substr(0, list.find('=') + 1);  // empty without one
    const auto is_named = [&](const std::string& input) { return input.starts_with(prefix); };
    const bool is_for_one = !prefix.empty() && std::ranges::any_of(request.inputs, is_named);
    if (is_for_one && prefix.substr(0, prefix.size() - 1) != name) continue;
    const io::Cells cells(list.substr(is_for_one ? prefix.size() : 0), ',');
    for (i64 i = 0; i < cells.size(); ++i) (is_for_one ? own : common).emplace_back(cells[i].text);
  }
  return own.empty() ? common : own;
}

double timed(const Request& request, const std::string& title, bool may_show,
             const std::function<void(const io::Progress&)>& work) {
  double milliseconds = 0;
  {
    Progress progress(title, may_show);
    work(progress.reporter());
    milliseconds = progress.milliseconds();
  }
  if (request.shows_times) say(fmt::format("{}: {:.3f} ms", title, milliseconds));
  return milliseconds;
}

}  // namespace

void say(std::string_view message) {
  std::fputs(fmt::format("matfuse: {}\n", message).c_str(), stderr);
}

void print(std::string_view text) { io::Output("-").write(text); }

double stage(const Request& request, const std::string& title, const std::function<void()>& work) {
  return timed(request, title, true, [&](const io::Progress&) { work(); });
}

void read_file(const Request& request, const std::string& path,
               const std::function<void(const io::ReadOptions&)>& read) {
  const bool is_typed = path == "-" && isatty(STDIN_FILENO);
  timed(request, "reading " + path, !is_typed, [&](const io::Progress& progress) {
    io::ReadOptions options = request.reading;
    options.progress = progress;
    read(options);
  });
}

io::Loaded read_array(const Request& request, const std::string& path, std::string_view name) {
  io::Loaded file;
  read_file(request, path, [&](io::ReadOptions options) {
    options.columns = columns_of(request, name);
    file = io::load(path, options);
  });
  for (const std::string& note : file.notes) say(note);
  return file;
}

std::vector<io::Loaded> read_arrays(const Request& request, const std::vector<std::string>& paths,
                                    std::span<const std::string_view> names) {
  if (std::count(paths.begin(), paths.end(), "-") > 1) {
    throw UsageError("only one array can come from standard input.");
  }
  std::vector<io::Loaded> files;
  files.reserve(paths.size());
  for (std::size_t i = 0; i < paths.size(); ++i) {
    files.push_back(read_array(request, paths[i], names.empty() ? "" : names[i]));
  }
  return files;
}

Program trace(const std::function<Expr(const Exprs&)>& function, std::span<const ArraySpec> inputs,
              const Options& options) {
  Trace recording;
  Exprs arguments;
  for (const ArraySpec& input : inputs) arguments.push_back(recording.input(input));
  return recording.finish({function(arguments)}, options);
}

Program trace(const std::function<Expr(const Exprs&)>& function, std::span<const Array> inputs,
              const Options& options) {
  std::vector<ArraySpec> specs;
  for (const Array& input : inputs) specs.push_back(input.spec());
  return trace(function, specs, options);
}

Array run(const Program& program, std::span<const Array> inputs) {
  const ArraySpec& result = program.results()[0];
  const i64 bytes = element_count(result.shape) * size_of(result.dtype);
  if (bytes > memory_limit()) {
    fail(ErrorKind::memory, "the {} {} result needs {}, but the memory holds {}.",
         shape_text(result.shape), name_of(result.dtype), bytes_text(bytes),
         bytes_text(memory_limit()));
  }
  return program(inputs)[0];
}

void write_result(const Request& request, const Array& result) {
  const bool streams = is_stream(request.output);
  std::optional<DeferredSignals> deferred;
  if (!streams) deferred.emplace();
  timed(request, "writing " + request.output, !streams, [&](const io::Progress& progress) {
    io::save(request.output, result, {request.writing.format, progress});
  });
}

double largest_magnitude(const Array& array) {
  return with_type(array.dtype(), [&]<class T>(T) {
    T least = 0;
    T most = 0;
    bool has_nan = false;
    for (const T value : std::span(array.data<T>(), array.size())) {
      least = std::min(least, value);
      most = std::max(most, value);
      if constexpr (std::is_floating_point_v<T>) has_nan |= std::isnan(value);
    }
    return has_nan ? NAN : std::max(-static_cast<double>(least), static_cast<double>(most));
  });
}

}  // namespace matfuse::cli
