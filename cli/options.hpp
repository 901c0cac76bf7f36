// A table of a command's options, from which come both its parsing and its help.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/check.hpp"
#include "io/number.hpp"
#include "request.hpp"

namespace matfuse::cli {

class OptionTable {
 public:
  using Take = std::function<void(const std::string&)>;

  // `value` names it in the help, and is empty for a flag.
  void add(std::string name, std::string value, std::string help, Take take, char letter = 0);

  // Calls `choose` with the position of the option's value in `choices`.
  void add_choice(const std::string& name, const std::string& help,
                  const std::vector<std::string>& choices,
                  const std::function<void(std::size_t)>& choose);

  // `choices` are in the order of the enumeration.
  template <class Enum, class Target>
  void add_enum(const std::string& name, const std::string& help,
                const std::vector<std::string>& choices, Target& target) {
    add_choice(name, help, choices, [&target](std::size_t i) { target = static_cast<Enum>(i); });
  }

  template <class Number, class Target>
  void add_number(const std::string& name, const std::string& help, Number least, Target& target) {
    add(name, "N", help, [=, &target](const std::string& text) {
      Number value = 0;
      if (!io::gives_value(io::parse(text, value)) || !(value >= least)) {
        throw UsageError(fmt::format("--{} must be {} of at least {}, but is '{}'.", name,
                                     std::is_integral_v<Number> ? "an integer" : "a number", least,
                                     text));
      }
      target = value;
    });
  }

  // Takes the options among `words`, the first of which is the command, and returns the rest.
  std::vector<std::string> parse(std::vector<std::string> words) const;

  std::string help() const;

 private:
  struct Option {
    std::string name;
    std::string value;
    std::string help;
    Take take;
    char letter;
  };

  [[noreturn]] void refuse(const std::string& command, const std::string& word) const;

  std::vector<Option> options_;
};

}  // namespace matfuse::cli
