#include "api/streaming.hpp"

#include <algorithm>
#include <cstring>

#include "api/backend.hpp"
#include "api/copy.hpp"
#include "base/check.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/cuda/staging.hpp"

namespace matfuse::api {
namespace {

using plan::Cut;
using plan::kWhole;
using runtime::cuda::Staging;

// A chunk this large hides the cost of its launches. It grows with the arrays that stay whole,
// since each chunk reads those again.
constexpr i64 kChunkBytes = 15 << 20;
constexpr i64 kLargestChunkBytes = 256 << 20;

// One being filled by the host, one on its way to the GPU, and one on its way back.
constexpr i64 kChunksInFlight = 3;

i64 bytes_of(DType dtype, const Shape& shape) { return element_count(shape) * size_of(dtype); }

// How many rows make a chunk, given the graph for one.
i64 rows_per_chunk(const Cut& one_row, std::span<const ArraySpec> inputs) {
  i64 row_bytes = 0, whole_bytes = 0;
  for (const ir::NodePtr& result : one_row.results) {
    row_bytes += bytes_of(result->dtype, result->shape);
  }
  for (const auto& [input, axis] : one_row.given) {
    const int slot = input->as<ir::Input>()->slot;
    const i64 bytes = bytes_of(inputs[slot].dtype, inputs[slot].shape);
    if (axis == kWhole) {
      whole_bytes += bytes;
    } else {
      row_bytes += bytes / inputs[slot].shape[axis];
    }
  }
  const i64 rows =
      std::clamp(whole_bytes, kChunkBytes, kLargestChunkBytes) / std::max<i64>(row_bytes, 1);
  constexpr i64 kTileRows = 128;
  return rows > kTileRows ? rows - rows % kTileRows : std::max<i64>(rows, 1);
}

// One thread cannot copy as fast as the bus.
void copy_on_host(const Array& from, const Array& to) {
  if (from.size() == 0) return;
  if (!from.is_dense() || !to.is_dense()) return copy_array(from, to, nullptr);
  constexpr i64 kPieceBytes = 256 << 10;
  constexpr double kPieceNanoseconds = 30e3;
  const i64 bytes = bytes_of(from.dtype(), from.shape());
  runtime::cpu::in_parallel(ceil_div(bytes, kPieceBytes), kPieceNanoseconds,
                            [&](runtime::cpu::Pieces& pieces) {
                              for (const i64 piece : pieces) {
                                const i64 start = piece * kPieceBytes;
                                std::memcpy(static_cast<std::byte*>(to.data()) + start,
                                            static_cast<std::byte*>(from.data()) + start,
                                            std::min(kPieceBytes, bytes - start));
                              }
                            });
}

}  // namespace

std::unique_ptr<Streaming> Streaming::plan(const Source& source, Precision precision,
                                           Device device) {
  const ir::Nodes& results = source.graph;
  const std::vector<ArraySpec>& inputs = source.inputs;
  const std::optional<Cut> one_row = plan::cut_rows(results, 1);
  if (!one_row) return nullptr;
  auto self = std::make_unique<Streaming>();
  self->precision_ = precision;
  self->device_ = device;
  self->rows_ = results[0]->shape[0];
  self->chunk_rows_ = rows_per_chunk(*one_row, inputs);
  if (self->rows_ <= 2 * self->chunk_rows_) return nullptr;

  // Chunks of equal size share one plan, and their last overlaps the one before.
  const Cut cut = *plan::cut_rows(results, self->chunk_rows_);
  constexpr i64 kAlignment = 256;
  i64 offset = 0;
  std::vector<ArraySpec> specs;
  for (const auto& [input, axis] : cut.given) {
    const int slot = input->as<ir::Input>()->slot;
    self->inputs_.push_back({slot, axis, offset});
    ArraySpec& spec = specs.emplace_back(inputs[slot]);
    if (axis == kWhole) continue;
    spec.shape[axis] = self->chunk_rows_;
    spec = ArraySpec::dense(spec.dtype, spec.shape);
    offset += round_up(bytes_of(spec.dtype, spec.shape), kAlignment);
  }
  self->input_bytes_ = offset;
  for (const ir::NodePtr& result : cut.results) {
    self->outputs_.push_back({static_cast<int>(self->outputs_.size()), 0, offset});
    offset += round_up(bytes_of(result->dtype, result->shape), kAlignment);
  }
  self->output_bytes_ = offset - self->input_bytes_;
  if (offset == 0) return nullptr;

  const Source chunk = {cut.results, specs, std::vector(cut.results.size(), -1), source.reorder,
                        source.is_gradient};
  self->tasks_ = chunk.tasks_for(/*gpu=*/true).first;
  return self;
}

std::string Streaming::note() const {
  return fmt::format("device: the {} rows stream through {} in chunks of {} ({} each)", rows_,
                     device_text(device_), chunk_rows_, bytes_text(input_bytes_ + output_bytes_));
}

Array Streaming::Place::in(std::byte* memory, const Array& chunk) const {
  return Array::view(memory + offset, chunk.dtype(), chunk.shape());
}

Array Streaming::chunk_of(const Array& array, int axis, i64 chunk) const {
  const i64 first = std::min(chunk * chunk_rows_, rows_ - chunk_rows_);
  Shape shape = array.shape();
  shape[axis] = chunk_rows_;
  const i64 offset = first * array.strides()[axis] * size_of(array.dtype());
  return Array::view(static_cast<std::byte*>(array.data()) + offset, array.dtype(), shape,
                     array.strides());
}

runtime::Executable& Streaming::executable() {
  const std::lock_guard lock(mutex_);
  if (!executable_) executable_ = prepare(tasks_, precision_, device_);
  return *executable_;
}

void Streaming::run(std::span<const Array> inputs, std::span<const double> scalars,
                    std::span<const Array> outputs, void* stream) {
  runtime::Executable& ready = executable();
  std::vector<Array> whole(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].axis == kWhole) {
      whole[i] = relocate(inputs[inputs_[i].slot], device_, stream);
    }
  }
  runtime::cuda::synchronize(device_, stream);

  const auto send = [&](const Staging& stage, i64 chunk) {
    std::vector<void*> sources, results;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Place& place = inputs_[i];
      const bool is_whole = place.axis == kWhole;
      sources.push_back(is_whole ? whole[i].data() : stage.device() + place.offset);
      if (is_whole) continue;
      const Array rows = chunk_of(inputs[place.slot], place.axis, chunk);
      copy_on_host(rows, place.in(stage.host(), rows));
    }
    for (const Place& place : outputs_) results.push_back(stage.device() + place.offset);
    stage.upload(0, input_bytes_);
    ready.run(sources, results, scalars, stage.stream());
    stage.download(input_bytes_, output_bytes_);
  };
  const auto receive = [&](const Staging& stage, i64 chunk) {
    stage.wait();
    for (const Place& place : outputs_) {
      const Array rows = chunk_of(outputs[place.slot], place.axis, chunk);
      copy_on_host(place.in(stage.host(), rows), rows);
    }
  };

  std::shared_ptr<Staging> stages[kChunksInFlight];
  for (auto& stage : stages) stage = Staging::borrow(input_bytes_ + output_bytes_, device_);
  const i64 chunks = ceil_div(rows_, chunk_rows_);
  for (i64 chunk = 0; chunk < chunks + kChunksInFlight; ++chunk) {
    const Staging& stage = *stages[chunk % kChunksInFlight];
    if (chunk >= kChunksInFlight) receive(stage, chunk - kChunksInFlight);
    if (chunk < chunks) send(stage, chunk);
    poll_interrupt();
  }
}

}  // namespace matfuse::api
