// Reading einsum's subscripts. A letter's label is its code, and the axes of an ellipsis count
// back from -1.
#include <algorithm>
#include <map>

#include "ops/composing.hpp"
#include "ops/contraction.hpp"

namespace matfuse {

using namespace ops;

namespace {

constexpr std::string_view kEllipsis = "...";

bool has_ellipsis(std::string_view term) { return term.find(kEllipsis) != term.npos; }

std::string name_of_label(int label) {
  return label < 0 ? "'...'" : fmt::format("'{}'", static_cast<char>(label));
}

// `spare` axes stand for the ellipsis.
Labels labels_in(std::string_view term, int spare) {
  Labels labels;
  const std::size_t dots = term.find(kEllipsis);
  for (std::size_t i = 0; i < term.size(); ++i) {
    const char letter = term[i];
    if (i == dots) {
      for (int label = -spare; label < 0; ++label) labels.push_back(label);
      i += kEllipsis.size() - 1;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      labels.push_back(letter);
    } else {
      fail(ErrorKind::value, "einsum: subscripts are letters and at most one '...': got '{}'.",
           term);
    }
  }
  return labels;
}

Factor labelled(const Expr& operand, std::string_view term) {
  const int spare = operand.ndim() - static_cast<int>(labels_in(term, 0).size());
  if (spare < 0 || (spare > 0 && !has_ellipsis(term))) {
    fail(ErrorKind::value,
         "einsum: '{}' does not name each axis of an operand of shape {}. Use '...' for the rest.",
         term, shape_text(operand.shape()));
  }
  return {operand, labels_in(term, spare)};
}

void require_sizes_agree(const std::vector<Factor>& factors) {
  std::map<int, i64> common;
  for (const auto& [array, labels] : factors) {
    std::map<int, i64> own;
    for (int axis = 0; axis < array.ndim(); ++axis) {
      const i64 size = array.shape()[axis];
      i64 other = own.try_emplace(labels[axis], size).first->second;
      if (other == size && size != 1) other = common.try_emplace(labels[axis], size).first->second;
      if (other == size) continue;
      fail(ErrorKind::value, "einsum: the axes named {} must have one size: got {} and {}.",
           name_of_label(labels[axis]), other, size);
    }
  }
}

Labels output_of(const std::vector<Factor>& factors, std::optional<std::string_view> term) {
  std::map<int, int> uses;
  for (const Factor& factor : factors) {
    for (const int label : factor.labels) ++uses[label];
  }
  if (!term) {
    Labels output;
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) output.push_back(label);
    }
    return output;
  }
  const int spare = uses.empty() ? 0 : std::max(-uses.begin()->first, 0);
  if (spare > 0 && !has_ellipsis(*term)) {
    lack("einsum: the result '{}' leaves out the axes of '...'. Add that, and sum them after.",
         *term);
  }
  Labels output = labels_in(*term, spare);
  for (const int label : output) {
    if (uses.contains(label) && std::ranges::count(output, label) == 1) continue;
    fail(ErrorKind::value, "einsum: {} in the result '{}' must occur once, and in some operand.",
         name_of_label(label), *term);
  }
  return output;
}

}  // namespace

Expr einsum(std::string_view subscripts, const Exprs& operands, bool optimize) {
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view inputs = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(inputs, ',') + 1 != std::ssize(operands)) {
    fail(ErrorKind::value, "einsum: '{}' is for {} operands: got {}.", subscripts,
         std::ranges::count(inputs, ',') + 1, operands.size());
  }
  std::vector<Factor> factors;
  for (const Expr& operand : operands) {
    const std::string_view term = inputs.substr(0, inputs.find(','));
    factors.push_back(labelled(operand, term));
    inputs.remove_prefix(std::min(inputs.size(), term.size() + 1));
  }
  require_sizes_agree(factors);
  std::optional<std::string_view> result;
  if (arrow != text.npos) result = std::string_view(text).substr(arrow + 2);
  return contract(factors, output_of(factors, result), optimize);
}

}  // namespace matfuse
