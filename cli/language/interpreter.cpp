// Traces statements into the library's graph.
#include "language/interpreter.hpp"

#include <map>

#include "io/number.hpp"
#include "language/functions.hpp"
#include "matfuse/complex.hpp"

namespace matfuse::language {
namespace {

using Scope = std::map<std::string_view, Value>;

// Tuples and lambdas can be reused, and so can make work that doubles with each statement.
constexpr i64 kMaxSteps = 200'000;

// Runs `work`, and pins any error that has no place yet to `where`.
template <class Work>
auto located(std::string_view where, Work work) {
  try {
    return work();
  } catch (const Fault&) {
    throw;
  } catch (const Error& error) {
    throw Fault(where, error.what(), error.kind());
  }
}

Value number_from(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '_');
  const bool is_imaginary = (digits.back() | 0x20) == 'j';
  if (is_imaginary) digits.pop_back();
  const bool is_integer = !is_imaginary && std::all_of(digits.begin(), digits.end(), io::is_digit);
  i64 integer = 0;
  std::uint64_t large = 0;
  double number = 0;
  if (is_integer && io::parse(digits, integer) == io::Verdict::good) return integer;
  const io::Verdict verdict = is_integer ? io::parse(digits, large) : io::parse(digits, number);
  if (verdict == io::Verdict::good && is_imaginary) return make_complex(0.0, number);
  if (verdict == io::Verdict::good) return is_integer ? Value(Expr(large)) : Value(number);
  fail(ErrorKind::value, "{}",
       complaint(verdict, text, is_integer ? DType::uint64 : DType::float64));
}

i64 weight_of(const Value& value) {
  i64 weight = 1;
  if (const auto* sequence = value.get<Sequence>()) {
    for (const Value& item : sequence->items) weight += weight_of(item);
  }
  return weight;
}

class Interpreter {
 public:
  // The last statement's value.
  Value run(const std::vector<Statement>& statements, Scope& scope) {
    Value value;
    for (const Statement& statement : statements) {
      const std::vector<std::string_view>& targets = statement.targets;
      value = evaluate(statement.value, scope);
      const auto* parts = value.get<Sequence>();
      if (targets.size() > 1 && (!parts || parts->items.size() != targets.size())) {
        located(targets[0], [&] { value.fail_not(fmt::format("a tuple of {}", targets.size())); });
      }
      for (std::size_t i = 0; i < targets.size(); ++i) {
        scope[targets[i]] = targets.size() > 1 ? parts->items[i] : value;
      }
    }
    return value;
  }

 private:
  Value evaluate(const Node& node, const Scope& scope) {
    if (depth_++ > kMaxDepth || ++steps_ > kMaxSteps) {
      throw Fault(node.text,
                  fmt::format("the expression grows too large, or over {} deep, as it is "
                              "expanded. Use fewer nested functions and tuples.",
                              kMaxDepth));
    }
    Value value = located(node.text, [&] { return compute(node, scope); });
    --depth_;
    return value;
  }

  Values evaluate_children(const Node& node, const Scope& scope) {
    Values values;
    for (const Node& child : node.children) values.push_back(evaluate(child, scope));
    return values;
  }

  Value compute(const Node& node, const Scope& scope) {
    switch (node.kind) {
      case Node::name: return look_up(node.text, scope);
      case Node::number: return number_from(node.text);
      case Node::string: return node.text.substr(1, node.text.size() - 2);
      case Node::omitted: return {};
      case Node::call: return call(node, scope);
      case Node::lambda: return close_over(node, scope);
      case Node::attribute:
        if (const auto prefix = module_in(node.children[0], scope)) {
          return look_up(*prefix + std::string(node.text), {});
        }
        break;
      default: break;
    }
    Values parts = evaluate_children(node, scope);
    switch (node.kind) {
      case Node::unary: return apply_operator(node.text, parts[0]);
      case Node::binary: return apply_operator(node.text, parts[0], parts[1]);
      case Node::attribute: return attribute_of(parts[0], node.text);
      case Node::index: return subscripted(parts[0], parts[1]);
      case Node::keyword: return parts[0];
      case Node::slice:
        return Slice{parts[0].maybe(&Value::as_integer), parts[1].maybe(&Value::as_integer),
                     parts[2].maybe(&Value::as_integer).value_or(1)};
      default: return Sequence{std::move(parts), node.kind == Node::list};
    }
  }

  // What comes before a name of the module, if the node is one. So np.tanh(x), pasted from a
  // script, works, and np.linalg.norm(x) is linalg.norm(x).
  static std::optional<std::string> module_in(const Node& node, const Scope& scope) {
    std::optional<std::string> outer;
    if (node.kind == Node::name && !scope.contains(node.text)) outer = "";
    if (outer && (node.text == "np" || node.text == "mf")) return outer;
    if (node.kind == Node::attribute) outer = module_in(node.children[0], scope);
    if (!outer || !is_namespace(outer->append(node.text))) return {};
    return *outer + '.';
  }

  Value look_up(std::string_view name, const Scope& scope) {
    if (const auto found = scope.find(name); found != scope.end()) {
      steps_ += weight_of(found->second);
      return found->second;
    }
    if (const auto builtin = builtin_named(name)) return *builtin;
    std::vector<std::string_view> known;
    for (const auto& variable : scope) known.push_back(variable.first);
    for (const std::string_view builtin : builtin_names()) known.push_back(builtin);
    const std::string nearest = suggestion(name, known);
    fail(ErrorKind::value, "'{}' is not defined.{}", name,
         nearest.empty() ? fmt::format(" If it is an array, add {}=FILE.", name) : nearest);
  }

  Value call(const Node& node, const Scope& scope) {
    const Values parts = evaluate_children(node, scope);
    if (!parts[0].get<Function>()) parts[0].fail_not("a function");
    Arguments arguments;
    for (std::size_t i = 1; i < parts.size(); ++i) {
      const Node& argument = node.children[i];
      if (argument.kind == Node::keyword) {
        arguments.named.emplace_back(argument.text, parts[i]);
      } else if (arguments.named.empty()) {
        arguments.positional.push_back(parts[i]);
      } else {
        throw Fault(argument.text, "an argument without a keyword cannot follow one with.");
      }
    }
    return (*parts[0].get<Function>())(arguments);
  }

  Function close_over(const Node& lambda, const Scope& scope) {
    steps_ += static_cast<i64>(scope.size());
    return [this, &lambda, outer = std::make_shared<const Scope>(scope)](const Arguments& given) {
      const std::size_t count = lambda.children.size() - 1;
      if (given.positional.size() != count || !given.named.empty()) {
        throw Fault(lambda.text,
                    fmt::format("this is called with {} arguments, but takes {} by position.",
                                given.positional.size() + given.named.size(), count));
      }
      Scope inner = *outer;
      for (std::size_t i = 0; i < count; ++i) inner[lambda.children[i].text] = given.positional[i];
      return evaluate(lambda.children.back(), inner);
    };
  }

  int depth_ = 0;
  i64 steps_ = 0;
};

// The inputs that the statements assign to.
std::vector<std::string_view> state_names(const std::vector<Statement>& statements,
                                          const Scope& inputs) {
  std::vector<std::string_view> names;
  for (const Statement& statement : statements) {
    for (const std::string_view target : statement.targets) {
      const bool is_new = std::count(names.begin(), names.end(), target) == 0;
      if (is_new && inputs.contains(target)) names.push_back(target);
    }
  }
  if (!names.empty()) return names;
  throw Fault(statements.back().value.text,
              "--repeat needs a statement that changes an input, as in 'A = A @ B'.");
}

// Runs the statements `count` times as one loop.
void repeat(Interpreter& interpreter, const std::vector<Statement>& statements, i64 count,
            const std::vector<std::string_view>& names, Scope& scope) {
  const auto with_state = [&](const Exprs& state) {
    Scope inner = scope;
    for (std::size_t i = 0; i < names.size(); ++i) inner[names[i]] = state[i];
    return inner;
  };
  const auto state_in = [&](const Scope& where) {
    Exprs state;
    for (const std::string_view name : names) state.push_back(where.at(name).as_array());
    return state;
  };
  const auto step = [&](const Exprs& state, const Exprs& /*slices*/ = {}) {
    Scope inner = with_state(state);
    interpreter.run(statements, inner);
    return state_in(inner);
  };
  const auto same_type = [](const Expr& a, const Expr& b) {
    return a.dtype() == b.dtype() && a.shape() == b.shape();
  };

  // A loop's state keeps its types, so first rounds that change them, as from integers to floats,
  // go before it.
  constexpr int kMostRoundsBefore = 4;
  Exprs state = state_in(scope);
  for (int round = 0; round < kMostRoundsBefore && count > 0; ++round, --count) {
    const Exprs next = step(state);
    if (std::equal(next.begin(), next.end(), state.begin(), same_type)) break;
    state = next;
  }
  scope = with_state(count > 0 ? iterate(count, step, state) : state);
}

}  // namespace

Expr interpret(const std::vector<Statement>& statements, const Inputs& inputs, i64 repeats) {
  Interpreter interpreter;
  Scope scope(inputs.begin(), inputs.end());
  const Statement& last = statements.back();
  return located(last.value.text, [&] {
    if (repeats > 1) {
      // A result that is not part of the loop's state needs the last round to itself.
      const bool ends_in_state = last.targets.size() == 1 && scope.contains(last.targets[0]);
      repeat(interpreter, statements, repeats - !ends_in_state, state_names(statements, scope),
             scope);
      if (ends_in_state) return scope.at(last.targets[0]).as_array();
    }
    const Value result = interpreter.run(statements, scope);
    if (result.get<Sequence>() && last.value.kind != Node::list &&
        last.value.kind != Node::attribute) {
      result.fail_not("one array as the result");
    }
    return result.as_array();
  });
}

}  // namespace matfuse::language
