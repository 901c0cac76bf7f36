// Prints one pass, as loops over a thread's slots that the compiler unrolls.
#pragma once

#include "kernels/items/symbols.hpp"
#include "kernels/resident/program.hpp"

namespace matfuse::kernels::resident {

class PassPrinter {
 public:
  PassPrinter(const Program& program, const Pass& pass, items::Symbols& symbols)
      : program_(program), pass_(pass), symbols_(symbols) {}

  std::string map();
  std::string fold();
  std::string first_load() { return load(pass_.formula.code.front()); }

  // A fold that spans rounds adds to totals of this name, and deals them out after the last.
  std::string declare_totals(std::string_view name) const;
  std::string fold_round(std::string_view name);
  std::string deal_out(std::string_view name);

  // Fills a tile of which this is the pass.
  std::string fetch(const Tile& tile, std::string_view name);

 private:
  std::string operator_type() const;
  std::string indices(Run run);
  std::string each_slot(const std::string& body, int rows, int columns);
  std::string each_slot(const std::string& body);
  std::string is_inside(bool folded, bool kept) const;
  std::string add_terms(std::string_view totals);
  std::string own_totals();

  std::string position(const plan::Access& access) const;
  std::string from_memory(const plan::Instruction& load);
  std::string load(const plan::Instruction& load);
  std::string store(const plan::Access& to, const std::string& value);
  std::string code();

  const Program& program_;
  const Pass& pass_;
  items::Symbols& symbols_;
};

}  // namespace matfuse::kernels::resident
