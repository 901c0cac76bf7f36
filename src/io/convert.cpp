// Changing an array's dtype without losing a value.
#include <cmath>
#include <limits>

#include "device/half.hpp"
#include "io/formats.hpp"

namespace matfuse::io {
namespace {

// It holds every real value of every dtype, so one function widens and one narrows.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

constexpr i64 kBlock = 512;

template <class T>
bool narrow(Wide value, T& result) {
  if constexpr (std::is_floating_point_v<T>) {
    result = static_cast<T>(value);
    return std::isfinite(result) || !std::isfinite(value);
  } else {
    using Limits = std::numeric_limits<T>;
    if (!(value >= Limits::min() && value <= Limits::max())) return false;
    result = static_cast<T>(value);
    return result == value;
  }
}

// The real parts of some consecutive elements, or their imaginary parts.
struct Parts {
  const Array& array;
  i64 start, count;
  int which;

  template <class T>
  T& at(i64 i) const {
    return static_cast<T*>(array.data())[(start + i) * (is_complex(array.dtype()) ? 2 : 1) + which];
  }
  bool are_zero() const { return which == 1 && !is_complex(array.dtype()); }

  void read(Wide* values) const {
    const DType dtype = array.dtype();
    if (are_zero()) return std::fill(values, values + count, 0);
    if (is_half(dtype)) {
      const auto unpack =
          dtype == DType::float16 ? scalar::unpack_float16 : scalar::unpack_bfloat16;
      for (i64 i = 0; i < count; ++i) values[i] = unpack(at<std::uint16_t>(i));
      return;
    }
    with_type(computed_in(dtype), [&]<class T>(T) {
      for (i64 i = 0; i < count; ++i) values[i] = at<T>(i);
    });
  }

  // Stops at the first value that does not fit, and says how many did.
  i64 write(const Wide* values) const {
    const auto until_unfit = [&](const auto& put) {
      i64 i = 0;
      while (i < count && put(values[i], i)) ++i;
      return i;
    };
    if (are_zero()) return until_unfit([](Wide value, i64) { return value == 0; });
    if (!is_half(array.dtype())) {
      return with_type(computed_in(array.dtype()), [&]<class T>(T) {
        return until_unfit([&](Wide value, i64 i) { return narrow(value, at<T>(i)); });
      });
    }
    return until_unfit([&, is_brain = array.dtype() == DType::bfloat16](Wide value, i64 i) {
      using namespace scalar;
      const auto x = static_cast<double>(value);
      const auto rounded = static_cast<float>(is_brain ? round_bfloat16(x) : round_float16(x));
      at<std::uint16_t>(i) = is_brain ? pack_bfloat16(rounded) : pack_float16(rounded);
      return std::isfinite(rounded) || !std::isfinite(value);
    });
  }
};

// What did not fit, if anything.
std::optional<std::string> convert(const Array& from, const Array& to) {
  const int parts = is_complex(from.dtype()) || is_complex(to.dtype()) ? 2 : 1;
  const i64 size = from.size();
  Wide block[kBlock];
  for (i64 start = 0; start < size; start += kBlock) {
    const i64 count = std::min(kBlock, size - start);
    for (int which = 0; which < parts; ++which) {
      Parts{from, start, count, which}.read(block);
      if (const i64 done = Parts{to, start, count, which}.write(block); done < count) {
        return fmt::format("{}{}", static_cast<double>(block[done]), which == 1 ? "j" : "");
      }
    }
  }
  return {};
}

}  // namespace

Array converted(const Source& source, const Array& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  const Array result = source.allocate(dtype, array.shape());
  if (const std::optional<std::string> unfit = convert(array, result)) {
    source.refuse("the {} value {} does not fit in {}. Choose a dtype that holds it.",
                  name_of(array.dtype()), *unfit, name_of(dtype));
  }
  return Array::view(result.data(), dtype, array.shape(), array.strides(), {},
                     std::make_shared<Array>(result));
}

Array as_reals(const Array& array) {
  if (is_native(array.dtype())) return array;
  if (is_complex(array.dtype())) {
    return Array::view(array.data(), computed_in(array.dtype()), {array.size(), 2}, {}, {},
                       std::make_shared<Array>(array));
  }
  Array result = Array::empty(computed_in(array.dtype()), array.shape());
  convert(array, result);
  return result;
}

}  // namespace matfuse::io
