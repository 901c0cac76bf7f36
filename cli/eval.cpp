// matfuse eval and matfuse explain.
#include <cmath>

#include "io/number.hpp"
#include "language/interpreter.hpp"
#include "matfuse/ops.hpp"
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
  return !is_float(array.dtype()) || std::isfinite(largest_magnitude(array));
}

// Text that happens to hold only integers is int64 by nobody's choice, so its user does not expect
// arithmetic to wrap. The same work in float64 shows whether the result outgrew int64.
bool seems_to_have_wrapped(const Script& script, std::span<const Array> inputs,
                           const Options& options) {
  const auto in_floats = [&](Exprs arrays) {
    for (Expr& array : arrays) {
      if (array.dtype() == DType::int64) array = astype(array, DType::float64);
    }
    return script(arrays);
  };
  try {
    return !(largest_magnitude(run(trace(in_floats, inputs, options), inputs)) <= 0x1p63);
  } catch (const Error&) {
    return false;  // it has operations, such as bitwise ones, that are meant for integers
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
  bool has_guessed_integers = false;
  for (const io::Loaded& file : read_arrays(request, script.values(), script.names())) {
    inputs.push_back(file.array);
    has_guessed_integers |= !request.reading.dtype && file.format != io::Format::npy &&
                            file.array.dtype() == DType::int64;
  }

  Array result;
  bool has_wrapped = false;
  stage(request, "computing", [&] {
    const Program program = trace(std::cref(script), inputs, request.options);
    io::check_save(request.output, program.results()[0].shape, request.writing);
    result = run(program, inputs);
  });
  if (has_guessed_integers && result.dtype() == DType::int64) {
    stage(request, "checking for overflow",
          [&] { has_wrapped = seems_to_have_wrapped(script, inputs, request.options); });
  }
  write_result(request, result);

  if (has_wrapped) {
    say("warning: the result seems to have wrapped around in int64. For floats, pass --dtype "
        "float64.");
  }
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
