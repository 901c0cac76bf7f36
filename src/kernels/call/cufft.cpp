// Fourier transforms on a GPU.
#include "runtime/cuda/cufft.hpp"

#include "kernels/call/site.hpp"
#include "kernels/methods.hpp"
#include "routines/fourier.hpp"

namespace matfuse::kernels {
namespace {

using routines::Fourier;
using runtime::cuda::FftType;

FftType type_of(Fourier kind, bool is_wide) {
  if (kind == Fourier::from_real) return is_wide ? FftType::from_float64 : FftType::from_float32;
  if (kind == Fourier::to_real) return is_wide ? FftType::to_float64 : FftType::to_float32;
  return is_wide ? FftType::complex128 : FftType::complex64;
}

}  // namespace

bool transform_on_gpu(const plan::Task& task, plan::Lowering& lowering) {
  const auto* call = task.as<ir::Call>();
  if (!call || call->routine != &routines::kCufft) return false;
  const auto kind = static_cast<Fourier>(call->settings[0]);
  const DType dtype = call->operands[0].dtype;

  CallSite site(task, lowering);
  plan::Access input = site.operands[0].access;
  const bool is_borrowed = task.operands[0].as_plain_load() == input;
  const bool would_be_lost =
      kind == Fourier::to_real && lowering.is_needed_beyond({&task, 1}, input.buffer);
  if (is_borrowed && (would_be_lost || lowering.alignment(input) < 2 * size_of(dtype))) {
    input = lowering.materialize(task.operands[0]);
  }
  site.step.reads = {input.buffer};
  if (kind == Fourier::to_real) site.step.writes.push_back(input.buffer);

  const Shape& signal = (kind == Fourier::to_real ? call->results : call->operands)[0].shape;
  const Shape lengths(signal.begin(), signal.begin() + call->settings[1]);
  const i64 points = element_count(lengths);
  const bool is_real = kind == Fourier::from_real || kind == Fourier::to_real;
  const i64 interleaved = element_count(signal) / points / (is_real ? 1 : 2);
  const runtime::cuda::Transforms transforms{
      .type = type_of(kind, dtype == DType::float64),
      .direction = kind == Fourier::forward || kind == Fourier::from_real ? runtime::cuda::kForward
                                                                          : runtime::cuda::kInverse,
      .lengths = {lengths.begin(), lengths.end()},
      .count = site.items * interleaved,
      .are_interleaved = interleaved > 1};
  site.step.flops = routines::fourier_flops(kind, points) * static_cast<double>(transforms.count);
  site.step.action = transforms.call(input, site.results[0].access);
  lowering.emit(std::move(site.step));
  return true;
}

}  // namespace matfuse::kernels
