// Errors that only the data can reveal. They are raised by the call, on every back end.
#pragma once

#include <string>

#include "ops/arguments.hpp"

namespace matfuse::ops {

// `value`, but a call fails if it needs an element where `holds` is false. A "{}" in the message
// stands for that element of `shown`, or else of `value`; other braces must be doubled. `holds` and
// `shown` must broadcast to the value. The planner drops a check that it can prove needless.
Expr checked(const Expr& value, const Expr& holds, ErrorKind kind, std::string message,
             const std::optional<Expr>& shown = {});

// Integer indices for an axis, as int64 from 0 to `size` - 1. `axis` serves only the message.
Expr in_range(Name op, const Expr& indices, int axis, i64 size, TakeMode mode = TakeMode::raise);

}  // namespace matfuse::ops
