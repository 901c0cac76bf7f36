#include "blocks/native/registers.hpp"

#include <algorithm>
#include <utility>

#include "blocks/native/opcodes.hpp"

namespace matfuse::blocks::native {

Registers::Registers(Assembler& code, int reserved, std::int32_t first_home)
    : code_(code),
      reserved_(reserved),
      seats_(code.has_avx512() ? 32 : 16),
      frame_end_(first_home) {}

Value Registers::track(Whereabouts whereabouts) {
  return {new Whereabouts(whereabouts), [this](const Whereabouts* value) {
            if (value->number >= 0) seats_[value->number] = {};
            if (value->home && value->home->base == rbx) free_homes_.push_back(*value->home);
            delete value;
          }};
}

Value Registers::constant(const Assembler::Constant& bytes) {
  return track({.bytes = code_.vector_bytes(), .home = code_.pooled(bytes)});
}

Value Registers::fresh(int bytes) {
  Value value = track({.bytes = bytes});
  seat(*value);
  return value;
}

void Registers::seat(Whereabouts& value) {
  const auto idlest =
      std::ranges::min_element(seats_.begin() + reserved_, seats_.end(), {}, &Seat::last_use);
  evict(*idlest);
  *idlest = {&value, ++now_};
  value.number = static_cast<int>(idlest - seats_.begin());
}

void Registers::evict(Seat& seat) {
  Whereabouts* value = std::exchange(seat, {}).holder;
  if (!value) return;
  const int number = std::exchange(value->number, -1);
  if (value->home) return;
  if (free_homes_.empty()) {
    free_homes_.push_back({rbx, std::exchange(frame_end_, frame_end_ + code_.vector_bytes())});
  }
  value->home = free_homes_.back();
  free_homes_.pop_back();
  code_.vector(op::movups_store, value->bytes, number, 0, *value->home);
}

int Registers::in_register(const Value& value) {
  if (value->number < 0) {
    seat(*value);
    code_.vector(op::movups, value->bytes, value->number, 0, *value->home);
  }
  seats_[value->number].last_use = ++now_;
  return value->number;
}

Place Registers::anywhere(const Value& value) {
  return value->number < 0 ? Place(*value->home) : Place(in_register(value));
}

void Registers::save_all() {
  for (Seat& seat : seats_) evict(seat);
}

}  // namespace matfuse::blocks::native
