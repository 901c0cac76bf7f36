// matfuse eval and matfuse explain.
#include <cmath>

#include "io/formats.hpp"
#include "io/number.hpp"
#include "language/interpreter.hpp"
#include "matfuse/ops.hpp"
#include "overflow.hpp"
#include "stages.hpp"

namespace matfuse::cli {
namespace {

// The request's expression, parsed, and the names of its inputs.
class Script {
 public:
  explicit Script(const Request& request) : request_(request) {
    for (const std::string_view input : request.inputs) {
      const std::string_view name = input.substr(0, input.find('='));
      if (name.size() + 1 >= input.size() || !language::is_name(name)) {
        throw UsageError(fmt::format(
            "'{}' is not of the form NAME=FILE. If it is part of the expression, quote that.",
            input));
      }
      if (std::count(names_.begin(), names_.end(), name) > 0) {
        throw UsageError(fmt::format("{} is given twice.", name));
      }
      names_.push_back(name);
      values_.emplace_back(input.substr(name.size() + 1));
    }
    try {
      statements_ = language::parse(request.expression);
    } catch (const language::Fault& fault) {
      show(fault);
    }
  }

  const std::vector<std::string_view>& names() const { return names_; }

  // What follows each NAME=.
  const std::vector<std::string>& values() const { return values_; }

  Expr operator()(const Exprs& arrays) const {
    language::Inputs inputs;
    for (std::size_t i = 0; i < arrays.size(); ++i) inputs.emplace_back(names_[i], arrays[i]);
    try {
      return language::interpret(statements_, inputs, request_.repeats);
    } catch (const language::Fault& fault) {
      show(fault);
    }
  }

 private:
  [[noreturn]] void show(const language::Fault& fault) const {
    throw Error(fault.kind(), fault.shown_in(request_.expression));
  }

  const Request& request_;
  std::vector<std::string_view> names_;
  std::vector<std::string> values_;
  std::vector<language::Statement> statements_;
};

bool is_finite(const Array& array) {
  return !is_inexact(array.dtype()) || std::isfinite(largest_magnitude(io::as_reals(array)));
}

using Function = std::function<Expr(const Exprs&)>;

Array compute(const Request& request, const Function& function, std::span<const Array> inputs) {
  const Program program = trace(function, inputs, request.options);
  io::check_save(request.output, program.results()[0].shape, request.writing);
  return run(program, inputs);
}

// Nobody chose the `guessed` dtypes of text that happens to hold only whole numbers, so their
// limits must not show in the answer. It is exact where they can give it, and otherwise is made in
// floats.
Array compute_from_text(const Request& request, const Script& script, std::span<const Array> inputs,
                        const std::set<DType>& guessed, std::string& remark) {
  IntegerUse use;
  const auto in_integers = [&](const Exprs& arrays) {
    const Expr result = script(arrays);
    use = integer_use(result);
    return checked_for_overflow(result, guessed);
  };
  const auto in_floats = [&](Exprs arrays) {
    for (Expr& array : arrays) {
      if (guessed.contains(array.dtype())) array = astype(array, DType::float64);
    }
    return checked_for_overflow(script(arrays), guessed);
  };

  try {
    return compute(request, in_integers, inputs);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::value) throw;
    if (use.has_bit_operations) {
      remark = "warning: a value wrapped around in 64 bits. If that is meant, pass --dtype int64.";
      return compute(request, std::cref(script), inputs);
    }
    if (use.has_remainders) throw;  // those of rounded values mean nothing
    try {
      remark = "64-bit integers cannot hold a step of this work, so it was done in float64.";
      return compute(request, in_floats, inputs);
    } catch (const Error& again) {
      if (again.kind() == ErrorKind::type) throw error;  // such as for an index, which is no float
      throw;
    }
  }
}

// "4096x4096", "7:int32" or "scalar". Nothing if `text` has some other form, and so is a path.
std::optional<ArraySpec> spec_from(std::string_view text, DType dtype) {
  const std::string_view sizes = text.substr(0, text.find(':'));
  Shape shape;
  for (std::size_t start = 0; sizes != "scalar" && start <= sizes.size();) {
    const std::string_view size = sizes.substr(start, sizes.find('x', start) - start);
    if (io::parse(size, shape.emplace_back()) != io::Verdict::good) return std::nullopt;
    start += size.size() + 1;
  }
  const std::optional<DType> named =
      sizes == text ? dtype : dtype_named(text.substr(sizes.size() + 1));
  if (!named) throw UsageError(fmt::format("'{}' does not end in a dtype such as float32.", text));
  return ArraySpec::dense(*named, shape);
}

}  // namespace

ExitStatus eval(const Request& request) {
  const Script script(request);
  std::vector<Array> inputs;
  std::set<DType> guessed;
  for (const io::Loaded& file : read_arrays(request, script.values(), script.names())) {
    inputs.push_back(file.array);
    if (!request.reading.dtype && file.format != io::Format::npy &&
        is_integer(file.array.dtype())) {
      guessed.insert(file.array.dtype());
    }
  }

  Array result;
  std::string remark;
  stage(request, "computing", [&] {
    result = guessed.empty() ? compute(request, std::cref(script), inputs)
                             : compute_from_text(request, script, inputs, guessed, remark);
  });
  write_result(request, result);

  if (!remark.empty()) say(remark);
  if (!is_finite(result) && std::all_of(inputs.begin(), inputs.end(), is_finite)) {
    say(
        fmt::format("warning: the result has Inf or NaN, though the inputs are finite. Look for a "
                    "division by zero, the root or logarithm of a negative, or overflow of {}.",
                    name_of(result.dtype())));
  }
  return kSuccess;
}

ExitStatus explain(const Request& request) {
  const Script script(request);
  std::vector<ArraySpec> specs;
  for (const std::string& value : script.values()) {
    const std::string_view name = script.names()[specs.size()];
    const auto spec = spec_from(value, request.reading.dtype.value_or(DType::float32));
    specs.push_back(spec ? *spec : read_array(request, value, name).array.spec());
  }
  const std::string table =
      trace(std::cref(script), specs, request.options).explain(request.target).str();
  print(table.ends_with('\n') ? table : table + '\n');
  return kSuccess;
}

}  // namespace matfuse::cli
