// The code that every lane of a team runs, as lines that each name one value: v0, v1 and so on.
// It works out whatever depends only on counters and on the lane, and drops what nothing needs.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/formula.hpp"
#include "plan/target.hpp"

namespace matfuse::kernels::items {

// An integer that is first + step * lane. Lanes from `count` on repeat the last.
struct Ramp {
  i64 first = 0, step = 0;
  int count = 1;

  i64 at(int lane) const { return first + step * std::min(lane, count - 1); }
};

struct Line {
  std::string text;
  std::vector<int> operands;
  std::optional<DType> dtype;  // if it is a number
  double cost = 0;             // in simple instructions
  bool varies = false;         // from lane to lane
  bool is_statement = false;
  std::vector<i64> known;   // its value in each lane, or one for all
  bool is_shuffle = false;  // of its first operand, from the lane that is its second
};

// The text of a Vec of these lines.
std::string vector_of(const std::vector<int>& elements, DType dtype);

class Code {
 public:
  Code(int lanes, const plan::Target& target) : lanes_(lanes), target_(target) {}

  int lanes() const { return lanes_; }
  int size() const { return static_cast<int>(lines_.size()); }
  const Line& operator[](int line) const { return lines_[line]; }
  std::optional<i64> number_in(int line) const;  // if it is known, and the same in all lanes

  // An equal line is used again, but one that is sooner repeated than kept only within a stage.
  int add(Line line);
  int add_for_stage(Line line);
  void begin_stage() { ++stage_; }
  void statement(std::string text, std::vector<int> operands = {}, double cost = 0);

  // For a line that gives a Vec: its elements.
  std::vector<int> add_vector(Line line, DType dtype, int count);

  int constant(ir::Constant value, DType dtype);
  int index(const Ramp& ramp);
  int lanes_where(const std::function<bool(int)>& holds);
  int apply(ir::Function function, DType dtype, std::vector<int> operands);
  int select(int condition, int a, int b);
  int from_lane(int value, int lane);

  void open_loop(std::string heading, i64 count);
  void close_loop();

  double cost_since(int line) const { return spent_.back() - spent_[line]; }
  void undo_since(int line);

  struct Listing {
    std::string text;
    int length = 0;     // in lines that cost anything
    double work = 0;    // the instructions that a lane runs
    int registers = 0;  // the most that are in use at once
  };
  Listing finish() const;

 private:
  struct Loop {
    int first, last;
    i64 count;
  };

  int append(Line line, std::string key);
  void forget_since(int line);
  std::optional<int> simplified(ir::Function function, const std::vector<int>& operands) const;
  std::vector<i64> worked_out(ir::Function function, const std::vector<int>& operands) const;
  std::optional<int> as_one_shuffle(int condition, int a, int b);
  std::vector<int> last_uses() const;

  int lanes_;
  const plan::Target& target_;
  std::vector<Line> lines_;
  std::vector<std::string> keys_;
  std::vector<double> spent_ = {0};  // on the lines before each
  std::unordered_map<std::string, int> by_key_;
  std::vector<Loop> open_, closed_;
  int stage_ = 0;
};

}  // namespace matfuse::kernels::items
