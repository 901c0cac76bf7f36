// The commands, with their options and help.
#include "language/syntax.hpp"
#include "matfuse/system.hpp"
#include "options.hpp"
#include "stages.hpp"

namespace matfuse::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  matfuse eval '(A + B.T) @ C @ D.T' A=a.npy B=b.csv C=c.mtx D=d.txt -o x.npy
  matfuse eval 'A = (A @ B + C) ** 2' --repeat 100 A=a.npy B=b.npy C=c.npy
  matfuse explain 'A.T @ A @ v' A=4096x4096:float64 v=4096:float64 --target sm_90
  matfuse chain input.txt output.txt
  matfuse compare a.npy b.npy --atol 1e-4

Files are .npy, Matrix Market or delimited text, and - is standard input or output.
The exit status is 0, or 1 for bad input, 2 for bad usage, and 3 if compare finds a difference.
'matfuse COMMAND --help' says more.)";

constexpr const char* kEvalExamples =
    R"(Each NAME=FILE gives an array. Expressions have Python's syntax and NumPy's names.
Statements are separated by ; and the last one is the result.

Examples:
  matfuse eval 'A @ B' A=a.csv B=b.npy -o product.csv
  matfuse eval 'Z = X - X.mean(axis=0); Z.T @ Z / (X.shape[0] - 1)' X=data.csv
  matfuse eval 'X.T @ y' X=data.csv y=data.csv --columns X=age,height --columns y=weight
  matfuse eval 'A = (A @ B + C) ** 2' --repeat 100 A=a.npy B=b.npy C=c.npy
  cat a.txt | matfuse eval 'tril(A)[:, ::2]' A=- --dtype float32)";

constexpr const char* kExplainExamples =
    R"(Each input is NAME=FILE, or NAME=SHAPE[:DTYPE] as in A=8x3:int32.

Examples:
  matfuse explain 'A.T @ A @ v' A=4096x4096:float64 v=4096:float64 --target sm_90
  matfuse explain 'A = tanh(A @ B)' --repeat 100 A=a.npy B=1000x1000)";

constexpr const char* kChainExamples =
    R"(INPUT holds the integers p q r s, and then the rows of A (p x q), B (q x p), C (q x r) and
D (s x r), with any white space between them. X is p x s, and is exact.

Examples:
  matfuse chain input.txt output.txt
  echo 1 1 1 1  2 3 4 5 | matfuse chain -)";

constexpr const char* kCompareExamples =
    R"(A and B are matrices, or stacks of them, of one shape.
Elements match if abs(a - b) <= atol + rtol * abs(b). NaN matches nothing.
The exit status is 3 if any pair differs.

Example:
  matfuse compare a.npy b.npy --atol 1e-4)";

void add_running_options(OptionTable& table, Request& request) {
  table.add_enum<Placement>("device", "Where to compute", {"auto", "cpu", "cuda"},
                            request.options.device);
  table.add("time", "", "Print each stage's time on standard error",
            [&](const auto&) { request.shows_times = true; });
}

void add_format_option(OptionTable& table, Request& request) {
  table.add_enum<io::Format>("format", "The result's format, if not its extension's",
                             {"npy", "mtx", "csv", "tsv", "txt"}, request.writing.format);
}

void add_reading_options(OptionTable& table, Request& request) {
  io::ReadOptions& reading = request.reading;
  std::vector<std::string> dtypes;
  for (const DTypeRow& row : kDTypes) dtypes.emplace_back(row.name);
  table.add_enum<DType>("dtype", "Convert every input to", dtypes, reading.dtype);
  table.add("columns", "LIST", "The columns of text to read, by name or number: a,b or NAME=a,b",
            [&](const std::string& list) { request.column_lists.push_back(list); });
  table.add_choice("delimiter", "What separates cells in text", {",", ";", "|", "tab", "space"},
                   [&](std::size_t i) { reading.delimiter = ",;|\t "[i]; });
  table.add_choice("decimal", "The decimal mark in text", {".", ","},
                   [&](std::size_t i) { reading.decimal = ".,"[i]; });
  table.add_choice("thousands", "What separates thousands in text", {",", ".", "'", "space"},
                   [&](std::size_t i) { reading.thousands = ",.' "[i]; });
  table.add_number<i64>("skip-rows", "Skip this many lines of text, and look for no header", 0,
                        reading.skip_rows);
  table.add_number<i64>("skip-columns", "Skip this many columns of text, and look for no index", 0,
                        reading.skip_columns);
  table.add_choice("empty-rows", "Whether rows of empty cells are kept as NaN", {"keep", "skip"},
                   [&](std::size_t i) { reading.keep_empty_rows = i == 0; });
  table.add_choice("total-row", "Whether the last row is data, or a total to skip",
                   {"keep", "skip"}, [&](std::size_t i) { reading.keep_total_row = i == 0; });
}

void add_expression_options(OptionTable& table, Request& request) {
  table.add_number<i64>("repeat", "Run the statements this many times", 1, request.repeats);
  add_running_options(table, request);
  table.add_enum<Precision>("precision", "plain uses ordinary multiply-adds in products",
                            {"auto", "plain"}, request.options.precision);
  table.add("no-reorder", "", "Keep products in the order written",
            [&](const auto&) { request.options.reorder = false; });
  add_reading_options(table, request);
}

void add_eval_options(OptionTable& table, Request& request) {
  const auto take = [&](const std::string& path) { request.output = path; };
  table.add("output", "FILE", "Where the result goes, if not standard output", take, 'o');
  add_format_option(table, request);
  add_expression_options(table, request);
}

void add_explain_options(OptionTable& table, Request& request) {
  table.add("target", "TARGET", "cpu, sm_80, sm_90 or the like. It needs no GPU",
            [&](const std::string& target) { request.target = target; });
  add_expression_options(table, request);
}

void add_chain_options(OptionTable& table, Request& request) {
  add_format_option(table, request);
  add_running_options(table, request);
  table.add_choice(
      "dtype", "What every value and X must fit in", {"int32", "int64"},
      [&](std::size_t i) { request.reading.dtype = i == 0 ? DType::int32 : DType::int64; });
}

void add_compare_options(OptionTable& table, Request& request) {
  table.add_number<double>("atol", "The absolute tolerance, by default 1e-4", 0, request.atol);
  table.add_number<double>("rtol", "The relative tolerance, by default 0", 0, request.rtol);
  add_running_options(table, request);
  add_reading_options(table, request);
}

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view details;
  void (*add_options)(OptionTable&, Request&);
  ExitStatus (*run)(const Request&);
};

constexpr Command kCommands[] = {
    {"eval", "EXPRESSION [NAME=FILE...]", "Compute an expression of arrays in files", kEvalExamples,
     add_eval_options, eval},
    {"explain", "EXPRESSION [NAME=FILE...]", "Show an expression's plan, and run nothing",
     kExplainExamples, add_explain_options, explain},
    {"chain", "INPUT [OUTPUT]", "Compute X = (A + B.T) @ C @ D.T of integers", kChainExamples,
     add_chain_options, chain},
    {"compare", "A B", "List the pairs of matrices that differ", kCompareExamples,
     add_compare_options, compare},
    {"info", "", "Show the devices, the libraries found and the kernel cache",
     "Example:\n  matfuse info", [](OptionTable&, Request&) {}, info},
};

std::string general_help() {
  std::string text =
      "Matrix pipelines, planned and fused for tensor cores and CPUs.\n"
      "Usage: matfuse COMMAND [OPTIONS], or matfuse --version\n\nCommands:\n";
  for (const Command& command : kCommands) {
    text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  }
  return fmt::format("{}\n{}", text, kExamples);
}

const Command& command_named(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Command& command : kCommands) {
    if (command.name == name) return command;
    known.push_back(command.name);
  }
  throw UsageError(fmt::format("there is no command '{}'.{} 'matfuse --help' lists them.", name,
                               language::suggestion(name, known)));
}

// Matches them to the command's line of usage.
void take_operands(const Command& command, const std::vector<std::string>& operands,
                   Request& request) {
  const auto refuse = [&](const std::string& cause) {
    throw UsageError(fmt::format("{}. See 'matfuse {} --help'.", cause, command.name));
  };
  auto next = operands.begin();
  for (std::string_view usage = command.operands; !usage.empty();) {
    const std::string_view name = io::take_word(usage);
    if (next == operands.end()) {
      if (!name.starts_with('[')) refuse(fmt::format("{} is required", name));
    } else if (name == "EXPRESSION") {
      request.expression = *next++;
    } else if (name == "[OUTPUT]") {
      request.output = *next++;
    } else {
      const auto end = name.ends_with("...]") ? operands.end() : next + 1;
      request.inputs.insert(request.inputs.end(), next, end);
      next = end;
    }
  }
  if (next != operands.end()) refuse(fmt::format("'{}' was not expected", *next));
}

// An expression such as -A would pass for an option. The language ignores a space before it.
bool is_negation(std::string_view word) {
  const bool is_option = word.starts_with("--") || word == "-h" || word == "-o";
  return word.size() > 1 && word[0] == '-' && !is_option;
}

}  // namespace

std::optional<Request> parse_arguments(int count, const char* const* arguments) {
  std::vector<std::string> words(arguments + std::min(count, 1), arguments + count);
  if (words.empty()) throw UsageError("a command is needed.\n\n" + general_help());
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "--version") {
    print((words[0] == "--version" ? fmt::format("matfuse {}", version()) : general_help()) + '\n');
    return std::nullopt;
  }
  const Command& command = command_named(words[0]);
  const bool has_expression = command.operands.starts_with("EXPRESSION");
  if (has_expression && words.size() > 1 && is_negation(words[1])) words[1].insert(0, " ");

  Request request{.command = command.run};
  bool wants_help = false;
  OptionTable table;
  table.add("help", "", "Print this help", [&](const auto&) { wants_help = true; }, 'h');
  command.add_options(table, request);
  const std::vector<std::string> operands = table.parse(words);
  if (wants_help) {
    print(fmt::format("{}.\nUsage: matfuse {} [OPTIONS] {}\n\nOptions:\n{}\n{}\n", command.summary,
                      command.name, command.operands, table.help(), command.details));
    return std::nullopt;
  }
  take_operands(command, operands, request);
  return request;
}

}  // namespace matfuse::cli
