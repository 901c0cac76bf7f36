#include "routines/pocketfft.hpp"

#include <algorithm>
#include <cerrno>

#include "routines/fourier.hpp"
#include "runtime/cpu/threads.hpp"

namespace matfuse::routines {
namespace {

constexpr double kFlopsPerNanosecond = 8;

// Each call makes its tables anew, and has four signals to a vector.
constexpr i64 kLanes = 4, kMostInGroup = 32;

constinit std::optional<Pocketfft> lent;

const Pocketfft::Ufunc& ufunc_for(Fourier kind, i64 points) {
  if (kind == Fourier::from_real) return points % 2 == 0 ? lent->rfft_n_even : lent->rfft_n_odd;
  return kind == Fourier::forward ? lent->fft : kind == Fourier::inverse ? lent->ifft : lent->irfft;
}

i64 group_of(i64 signals) {
  const i64 share = ceil_div(signals, runtime::cpu::thread_count());
  return share < kLanes ? 1 : std::min(round_up(share, kLanes), kMostInGroup);
}

// An item of the operand or the result. Its first axis is transformed.
struct Signals {
  i64 length, point_bytes, step_bytes;

  Signals(const ir::Core& core, bool is_real)
      : length(core.shape[0]),
        point_bytes(i64{size_of(core.dtype)} * (is_real ? 1 : 2)),
        step_bytes(element_count(core.shape) / length * size_of(core.dtype)) {}

  i64 count() const { return step_bytes / point_bytes; }
  i64 bytes() const { return length * step_bytes; }
  i64 spacing() const { return count() == 1 ? bytes() : point_bytes; }
};

}  // namespace

void lend_pocketfft(const Pocketfft& loops) { lent = loops; }

std::optional<ir::HostCode> fourier_on_cpu(const ir::Call& call, i64 items) {
  if (!lent || call.settings.size() > 2) return {};
  const auto kind = static_cast<Fourier>(call.settings[0]);
  const Signals from(call.operands[0], kind == Fourier::from_real);
  const Signals to(call.results[0], kind == Fourier::to_real);
  const i64 points = std::max(from.length, to.length);
  const bool is_wide = call.operands[0].dtype == DType::float64;
  const Pocketfft::Loop loop = ufunc_for(kind, points)[is_wide];
  const double flops = fourier_flops(kind, points), nanoseconds = flops / kFlopsPerNanosecond;

  const auto transform = [=](const std::byte* input, std::byte* output, i64 count) {
    double wide_one = 1;
    float one = 1;
    const void* const arrays[] = {input, is_wide ? static_cast<void*>(&wide_one) : &one, output};
    const std::ptrdiff_t sizes[] = {count, from.length, to.length};
    const std::ptrdiff_t strides[] = {from.spacing(), 0, to.spacing(), from.step_bytes,
                                      to.step_bytes};
    errno = 0;  // the loop tells only Python of a failure
    loop.run(arrays, sizes, strides, loop.data);
    if (errno != ENOMEM) return;
    fail(ErrorKind::memory, "fft: there is no memory for {} points. Use a shorter signal.", points);
  };
  const auto run = [=, group = group_of(from.count())](const ir::Items& given) {
    if (from.count() == 1) return transform(given.operands[0], given.results[0], given.count);
    const i64 groups = ceil_div(from.count(), group);
    const auto take = [&](runtime::cpu::Pieces& pieces) {
      for (const i64 piece : pieces) {
        const i64 item = piece / groups, first = piece % groups * group;
        transform(given.operands[0] + item * from.bytes() + first * from.point_bytes,
                  given.results[0] + item * to.bytes() + first * to.point_bytes,
                  std::min(group, from.count() - first));
      }
    };
    runtime::cpu::in_parallel(given.count * groups, nanoseconds * static_cast<double>(group), take);
  };
  // Too few items to share are all one group, whose signals are shared instead.
  const bool are_few = items < runtime::cpu::thread_count();
  const auto signals = static_cast<double>(from.count());
  return ir::HostCode{.run = run,
                      .flops = flops * signals,
                      .nanoseconds = nanoseconds * signals,
                      .group = from.count() == 1 ? group_of(items)
                               : are_few         ? items
                                                 : 1};
}

}  // namespace matfuse::routines
