// Instantiates a kernel template.
//
// A kernel is `template <class P> __device__ void name(const P& p)` in a .cuh file, in namespace
// matfuse::device. P is a generated struct that holds its constants, types, functors and run-time
// values. The generated text is that struct, the functors, and an entry point that calls `name`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plan/lowering.hpp"

namespace matfuse::codegen {

// The device's name for a type: "bool", "i8" to "i64", "u8" to "u64", "float" or "double".
std::string_view type_name(DType dtype);

// Kernels call a functor on V neighbours along `axis`, where V is a power of two up to `width`.
// They promise that the first one's index is a multiple of V, and that all V are in the domain.
// Accesses that are contiguous and aligned then use wide instructions; others are still correct.
struct Vectorization {
  int axis = -1;  // counted from the end if negative
  int width = 1;

  // For a width of 2 on Hopper: the half, if any, that each argument fits. Arithmetic on halves
  // then takes both lanes at once, and the kernel must include device/twins.cuh.
  std::span<const std::optional<DType>> halves;
};

// The most elements along `axis`, up to `limit`, that every contiguous access of the formula can
// move in aligned pieces. It is 1 if no access is contiguous along that axis.
int natural_width(const plan::Formula& formula, const plan::Lowering& lowering, int axis,
                  int limit);

// The axis along which most of the formula's bytes lie next to each other.
int contiguous_axis(const plan::Formula& formula);

class KernelBuilder {
 public:
  // `header` is a path under src/. Profilers show the kernel as matfuse_<name>.
  KernelBuilder(const plan::Lowering& lowering, std::string header, std::string name);

  // `static constexpr int name`, or bool, and `using name = type`.
  void constant(std::string_view name, int value);
  void flag(std::string_view name, bool value);
  void type(std::string_view name, DType dtype);
  void type(std::string_view name, std::string_view device_type);

  // `i64 name`, and `i64 name[values.size()]`.
  void value(std::string_view name, i64 value);
  void values(std::string_view name, const std::vector<i64>& values);

  // `Divisor name`, and `Divisor name[sizes.size()]`: sizes that are quick to divide by.
  void divisor(std::string_view name, i64 size);
  void divisors(std::string_view name, const std::vector<i64>& sizes);

  // `const T* name` or `T* name`, `offset` bytes into a buffer that the step then depends on.
  void reads(std::string_view name, std::string_view element_type, plan::BufferId buffer,
             i64 offset = 0);
  void writes(std::string_view name, std::string_view element_type, plan::BufferId buffer,
              i64 offset = 0);
  void updates(std::string_view name, std::string_view element_type, plan::BufferId buffer,
               i64 offset = 0);

  // `Intercom* name`, by which a kernel that may run for long is told to halt. It may be
  // null.
  void intercom(std::string_view name);

  // For code that is printed elsewhere: a member function, and what functors keep for themselves.
  void code(const std::string& member_function);  // it is indented here
  void scalar(std::string_view name, int slot);
  void check(std::string_view name, const plan::Failure& failure);
  void latch(std::string_view name);

  // A member `name`, and its type `Name` (so "load" gives `p.load` and `P::Load`):
  //
  //   static constexpr int kRank, kWidth;
  //   using Offset = int or i64;               // wide enough for its indices and addresses
  //   using Index = Coord<Offset, kRank>;
  //   template <int V> using Results = Tuple<Vec<T0, V>, ...>;
  //   template <int V> Results<V> compute(Index at, Vec<A0, V> argument0, ...) const;
  //   template <int V> void store(Index at, const Results<V>&) const;    // with destinations
  //   template <int V> Loaded<V> fetch(Index at) const;                  // compute's loads
  //   template <int V> Results<V> finish(Index at, const Loaded<V>&, arguments...) const;
  //   const T* in0, ...;  T* out0, ...;        // in the order of its loads and destinations
  //
  // `compute` takes `arguments.size()` values, whether or not the formula uses them all.
  void functor(std::string_view name, const plan::Formula& formula,
               Vectorization vectorization = {}, const std::vector<DType>& arguments = {});

  // On Hopper the entry point calls follow_previous_kernel(). A kernel with a long set-up may take
  // that over: each of its threads must then make the call before it touches global memory.
  void leave_waiting_to_kernel() { kernel_waits_ = true; }

  // Gives `step` its launch, and the buffers that it reads and writes.
  plan::Step finish(plan::Step step, const plan::LaunchShape& shape,
                    int min_blocks_per_processor = 1) &&;

 private:
  void pointer(std::string_view name, std::string_view type, plan::BufferId buffer, i64 offset);

  const plan::Lowering& lowering_;
  std::string header_;
  std::string name_;
  std::string functors_;
  std::string members_;
  std::vector<plan::Word> parameter_;
  std::vector<plan::Failure> checks_;
  std::vector<plan::BufferId> reads_;
  std::vector<plan::BufferId> writes_;
  bool kernel_waits_ = false;
};

}  // namespace matfuse::codegen
