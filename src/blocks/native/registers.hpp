// Gives values vector registers as their code is written. When none is free, the one that has been
// idle longest goes to the frame.
#pragma once

#include <optional>

#include "blocks/native/assembler.hpp"

namespace matfuse::blocks::native {

class Registers {
 public:
  struct Whereabouts {
    int bytes;
    int number = -1;              // of its register
    std::optional<Address> home;  // where memory has it too
  };
  // It gives up its register and its home when the last copy goes.
  using Value = std::shared_ptr<Whereabouts>;

  // The first `reserved` registers are left alone. Homes lie in the frame from `first_home` on.
  Registers(Assembler& code, int reserved, std::int32_t first_home);

  Value constant(const Assembler::Constant& bytes);

  // One that is about to be written. It shares no register with the values used just before.
  Value fresh(int bytes);

  int in_register(const Value& value);
  Place anywhere(const Value& value);

  // A call may change every register. The next fresh value then gets number 0.
  void save_all();

  std::int32_t frame_end() const { return frame_end_; }

 private:
  struct Seat {
    Whereabouts* holder = nullptr;
    int last_use = 0;
  };

  Value track(Whereabouts whereabouts);
  void seat(Whereabouts& value);
  void evict(Seat& seat);

  Assembler& code_;
  int reserved_;
  std::vector<Seat> seats_;
  std::vector<Address> free_homes_;
  std::int32_t frame_end_;
  int now_ = 0;
};

using Value = Registers::Value;

}  // namespace matfuse::blocks::native
