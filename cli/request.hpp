// What the command line asks for.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "matfuse/io.hpp"
#include "matfuse/program.hpp"

namespace matfuse::cli {

enum ExitStatus : int { kSuccess = 0, kBadInput = 1, kBadUsage = 2, kDifferent = 3 };

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Request {
  ExitStatus (*command)(const Request&) = nullptr;

  std::string expression;
  std::vector<std::string> inputs;        // paths; for eval and explain, NAME=VALUE
  std::vector<std::string> column_lists;  // "a,b" for every input, or "NAME=a,b" for one
  std::string output = "-";
  std::int64_t repeats = 1;
  std::string target;
  double atol = 1e-4;
  double rtol = 0;
  bool shows_times = false;

  Options options;
  io::ReadOptions reading;
  io::WriteOptions writing;
};

// Nothing if it only had to print help or the version.
std::optional<Request> parse_arguments(int count, const char* const* arguments);

ExitStatus eval(const Request& request);
ExitStatus explain(const Request& request);
ExitStatus chain(const Request& request);
ExitStatus compare(const Request& request);
ExitStatus info(const Request& request);

}  // namespace matfuse::cli
