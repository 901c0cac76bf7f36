#include "kernels/resident/storage.hpp"

#include <algorithm>
#include <set>

namespace matfuse::kernels::resident {
namespace {

using items::is_on_chip;
using items::value_in;
using plan::Access;
using plan::Instruction;

// Of a thread's 255 registers, the rest are left for addresses and for the formulas' own values.
constexpr int kPlannedWords = 200;
constexpr int kMostVectorWords = 80;  // in all, at one time
constexpr int kSmallWords = 16;       // of one vector, or one tile that is not a matrix
constexpr int kMostSmallTileWords = 32;

// Calls `visit` with each access to an array, and with whether it is a store.
template <class Visit>
void for_each_access(const Pass& pass, const Visit& visit) {
  for (const Instruction& load : pass.formula.code) {
    if (is_on_chip(load.access)) visit(load.access, load.kind == Instruction::Kind::gather, false);
  }
  for (const Access& to : pass.formula.destinations) {
    if (is_on_chip(to)) visit(to, pass.scatters(), true);
  }
}

// A share that only one batch of streamed passes uses is done with at the end of each round.
void shorten_shares(Program& program) {
  std::vector<int> batches(program.arrays.size());
  for (const std::vector<Action>* actions : {&program.opening, &program.step, &program.closing}) {
    for (const std::span<const Action> batch : in_batches(*actions)) {
      std::set<int> used;
      for (const Action& action : batch) {
        for_each_access(action.pass,
                        [&](const Access& it, bool, bool) { used.insert(value_in(it)); });
      }
      for (const int array : used) ++batches[array];
    }
  }
  for (std::size_t i = 0; i < batches.size(); ++i) {
    Array& array = program.arrays[i];
    array.is_brief = array.cut && array.cut->extent == program.streamed_extent && batches[i] == 1;
    if (array.is_brief) array.rows = program.round_rows;
  }
}

// Whether each thread meets only the elements that it would make in a map of the whole array.
bool is_threads_own(const Program& program, const Pass& pass, const Access& access, bool is_store) {
  const Array& array = program.array(access);
  if (array.elements == 1) {
    return !is_store || (!pass.reduction && pass.count(kColumns) == 1 && pass.cut_axis < 0);
  }
  const ir::Affine position = program.position(pass, access);
  if (!array.cut && pass.cut_axis >= 0 && position.coefficients[pass.cut_axis] != 0) return false;
  if (is_store && pass.reduction && (pass.folds_columns || !pass.folds_rows)) return false;
  const Shape columns(pass.sizes.begin() + pass.first_column_axis, pass.sizes.end());
  const auto strides = position.coefficients.begin() + pass.first_column_axis;
  return pass.lanes == kThreads && element_count(columns) == array.own_elements() &&
         position.constant == 0 && is_dense(columns, {strides, position.coefficients.end()}) &&
         std::all_of(position.coefficients.begin(), strides, [](i64 it) { return it == 0; });
}

// What a thread needs while it runs a pass, besides the arrays and tiles.
int working_words(const Program& program, const Pass& pass) {
  if (pass.reduction) {
    const bool has_own = !pass.spans_rounds() || pass.is_long_sum(program.rounds());
    const int sums = has_own ? pass.totals() * (pass.is_long_sum() ? 2 : 1) : 0;
    return words_in(pass.formula.result_dtype()) * (sums + std::min(pass.slots(kColumns), 16));
  }
  int words = 0;
  for (const Access& to : pass.formula.destinations) {
    if (is_on_chip(to) && program.array(to).home == Array::Home::registers) continue;
    words += words_in(to.dtype) * pass.slots(kColumns);
  }
  return words;
}

// Returns the most registers that any pass then needs.
int put_vectors_in_registers(Program& program) {
  struct Life {
    int first = -1, last = -1;
    bool is_own = true;
  };
  std::vector<Life> lives(program.arrays.size());
  int now = 0, loop_start = -1, loop_end = 0;
  program.for_each_pass([&](const Pass& pass, bool is_in_loop) {
    for_each_access(pass, [&](const Access& access, bool is_indexed, bool is_store) {
      Life& life = lives[value_in(access)];
      life = {life.first < 0 ? now : life.first, now,
              life.is_own && !is_indexed && is_threads_own(program, pass, access, is_store)};
    });
    if (is_in_loop && loop_start < 0) loop_start = now;
    if (is_in_loop) loop_end = now;
    ++now;
  });

  std::vector<int> words(now);
  for (std::size_t i = 0; i < lives.size(); ++i) {
    Array& array = program.arrays[i];
    auto [first, last, is_own] = lives[i];
    const i64 own = ceil_div(array.own_elements(), kThreads) * words_in(array.dtype);
    if (first < 0 || !is_own || array.home != Array::Home::shared || own > kSmallWords) continue;
    if (first < loop_start && last >= loop_start) last = std::max(last, loop_end);
    const std::span alive(words.begin() + first, words.begin() + last + 1);
    if (std::ranges::max(alive) + own > kMostVectorWords) continue;
    for (int& count : alive) count += static_cast<int>(own);
    array.home = Array::Home::registers;
  }

  int most = 0, between_rounds = 0;
  now = 0;
  program.for_each_pass([&](const Pass& pass, bool is_in_loop) {
    const bool is_repeated = is_in_loop || pass.is_streamed;
    most = std::max(most, words[now++] + (is_repeated ? working_words(program, pass) : 0));
    if (!pass.spans_rounds()) return;
    between_rounds += (pass.is_long_sum(program.rounds()) ? 2 : 1) * pass.totals() *
                      words_in(pass.formula.result_dtype());
  });
  return most + between_rounds;
}

// Returns how many registers are left. A matrix has none yet.
int add_tiles(Program& program, int free_words) {
  int small_words = 0;
  program.for_each_pass([&](const Pass& pass, bool is_in_loop) {
    for (const Instruction& load : pass.formula.code) {
      std::optional<Tile> tile = program.tile_for(pass, load);
      if (!tile || program.find_tile(pass, load)) continue;
      const int words = tile->rows * tile->row_words();
      if (tile->life == Tile::Life::round) {
        free_words -= 2 * words;
      } else if (is_in_loop && tile->life == Tile::Life::kernel && pass.varies(load, kRows) &&
                 pass.varies(load, kColumns)) {
        tile->held_rows = 0;
      } else if ((is_in_loop || pass.is_streamed) && words <= kSmallWords &&
                 small_words + words <= kMostSmallTileWords) {
        small_words += words;
      } else {
        continue;
      }
      program.tiles.push_back(std::move(*tile));
    }
  });
  return free_words - small_words;
}

}  // namespace

bool find_room(Program& program, const plan::Target& target) {
  shorten_shares(program);
  int free_words = add_tiles(program, kPlannedWords - put_vectors_in_registers(program));
  if (free_words < 0) return false;

  const auto take = [](i64& used, i64 bytes) {
    constexpr i64 kLine = 128;
    used += round_up(bytes, kLine);
    return used - round_up(bytes, kLine);
  };
  for (Tile& tile : program.tiles) {
    const int more = std::min(tile.rows - tile.held_rows, free_words / tile.row_words());
    tile.held_rows += more;
    free_words -= more * tile.row_words();
    const i64 slots = i64{tile.rows - tile.held_rows} * tile.columns;
    tile.offset = take(program.shared_bytes, slots * kThreads * size_of(tile.load().dtype));
  }
  take(program.exchange_bytes, 1);  // for the word that says whether to halt
  for (Array& array : program.arrays) {
    if (array.home == Array::Home::registers) continue;
    array.offset =
        take(array.home == Array::Home::shared ? program.shared_bytes : program.exchange_bytes,
             array.parts * array.own_elements() * size_of(array.dtype));
  }
  return program.shared_bytes <= target.shared_bytes;
}

}  // namespace matfuse::kernels::resident
