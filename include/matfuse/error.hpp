#pragma once

#include <stdexcept>
#include <string>

namespace matfuse {

// `linalg` is for a matrix that is singular, say, or not positive definite.
enum class ErrorKind {
  value,
  type,
  index,
  memory,
  device,
  io,
  interrupted,
  internal,
  linalg,
  zero_division
};

// The one exception type. Its message names the operation, the rule, the values and the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace matfuse
