#include "plan/schedule.hpp"

namespace matfuse::plan {

void Bindings::enter_step(const LoopControl& loop, i64 t) {
  for (const LoopControl::Carried& value : loop.carried) {
    addresses[value.current] = addresses[loop.holder(value, t)];
    addresses[value.next] = addresses[loop.successor(value, t)];
  }
  for (const LoopControl::Slice& slice : loop.slices) {
    addresses[slice.alias] = addresses[slice.source] + (slice.offset + t * slice.stride);
  }
}

Bindings Schedule::bind(std::span<void* const> inputs, std::span<void* const> outputs,
                        std::span<const double> scalars, std::byte* workspace,
                        std::byte* persistent) const {
  const auto address_of = [&](const Buffer& buffer) -> void* {
    switch (buffer.kind) {
      case Buffer::Kind::input: return inputs[buffer.slot];
      case Buffer::Kind::output: return outputs[buffer.slot];
      case Buffer::Kind::temporary: return workspace + buffer.offset;
      case Buffer::Kind::persistent: return persistent + buffer.offset;
      case Buffer::Kind::alias: break;
    }
    return nullptr;
  };
  Bindings bindings{.scalars = scalars};
  bindings.addresses.reserve(buffers.size());
  for (const Buffer& buffer : buffers) {
    bindings.addresses.push_back(static_cast<std::byte*>(address_of(buffer)));
  }
  return bindings;
}

}  // namespace matfuse::plan
