#include "options.hpp"

#include <getopt.h>

#include "language/syntax.hpp"

namespace matfuse::cli {

void OptionTable::add(std::string name, std::string value, std::string help, Take take,
                      char letter) {
  options_.push_back({std::move(name), std::move(value), std::move(help), std::move(take), letter});
}

void OptionTable::add_choice(const std::string& name, const std::string& help,
                             const std::vector<std::string>& choices,
                             const std::function<void(std::size_t)>& choose) {
  std::string listed;
  for (const std::string& choice : choices) listed += (listed.empty() ? "" : " ") + choice;
  add(name, "CHOICE", help + ": " + listed, [=](const std::string& value) {
    const std::size_t place = std::find(choices.begin(), choices.end(), value) - choices.begin();
    if (place == choices.size()) {
      throw UsageError(fmt::format("--{} cannot be '{}'. Choose from: {}", name, value, listed));
    }
    choose(place);
  });
}

std::vector<std::string> OptionTable::parse(std::vector<std::string> words) const {
  constexpr int kOperand = 1;
  constexpr int kFirstCode = 256;
  std::string letters = "-:";  // keep the order, and print nothing
  std::vector<option> table;
  for (const Option& own : options_) {
    if (own.letter) letters += own.letter + std::string(own.value.empty() ? "" : ":");
    table.push_back({own.name.c_str(), own.value.empty() ? no_argument : required_argument, nullptr,
                     own.letter ? own.letter : kFirstCode + static_cast<int>(table.size())});
  }
  table.emplace_back();
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  const int count = static_cast<int>(pointers.size());
  pointers.push_back(nullptr);

  std::vector<std::string> operands;
  while (true) {
    const int place = optind;
    const int code = getopt_long(count, pointers.data(), letters.c_str(), table.data(), nullptr);
    if (code == -1) break;
    if (code == '?') refuse(words[0], words[place]);
    if (code == ':') throw UsageError(fmt::format("{} needs a value.", words[place]));
    if (code == kOperand) operands.emplace_back(optarg);
    for (std::size_t i = 0; i < options_.size(); ++i) {
      if (table[i].val == code) options_[i].take(optarg ? optarg : "");
    }
  }
  operands.insert(operands.end(), words.begin() + optind, words.end());
  return operands;
}

void OptionTable::refuse(const std::string& command, const std::string& word) const {
  std::vector<std::string> flags;
  flags.reserve(options_.size());
  for (const Option& option : options_) flags.push_back("--" + option.name);
  const std::vector<std::string_view> known(flags.begin(), flags.end());
  throw UsageError(fmt::format("'{}' is not an option.{} See 'matfuse {} --help'.", word,
                               language::suggestion(word, known), command));
}

std::string OptionTable::help() const {
  std::string text;
  for (const Option& option : options_) {
    const std::string letter = option.letter ? fmt::format("-{}, ", option.letter) : "";
    text += fmt::format("  {:<24}{}\n", fmt::format("{}--{} {}", letter, option.name, option.value),
                        option.help);
  }
  return text;
}

}  // namespace matfuse::cli
