#include "plan/native_types.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/visit.hpp"
#include "ops/complex/reductions.hpp"
#include "plan/halves.hpp"

namespace matfuse::plan {
namespace {

using namespace ops;
using ir::Function;
using ir::Node;
using ir::NodePtr;

Expr applied(Function function, DType gives, const Expr& x) {
  return make(ir::Apply{function}, {gives}, x.shape(), {x});
}

Expr rounded(const Expr& x, DType dtype) {
  return is_half(dtype) ? applied(functions_of(dtype).round, x.dtype(), x) : x;
}

int parts_in(DType dtype) { return is_complex(dtype) ? 2 : 1; }

Shape paired(Shape shape) {
  shape.push_back(2);
  return shape;
}

// Each element twice, along a new last axis.
Expr doubled(const Expr& x) {
  IndexMap map = IndexMap::identity(x.ndim() + 1);
  map.axes.pop_back();
  return view(x, map, paired(x.shape()));
}

// What stands for a node.
struct Native {
  Exprs parts;
  std::optional<Expr> stored;  // if it is in memory so, where it can be updated in place

  Pair pair() const { return {parts[0], parts[1]}; }
};

Native loaded(const Expr& stored, const Node& like) {
  if (is_half(like.dtype)) {
    return {{applied(functions_of(like.dtype).unpack, DType::float32, stored)}, stored};
  }
  const auto part = [&](i64 which) {
    IndexMap map = IndexMap::identity(like.rank());
    map.axes.push_back(Affine::fixed(like.rank(), which));
    return view(stored, map, like.shape);
  };
  return {{part(0), part(1)}, stored};
}

class Translator {
 public:
  explicit Translator(const ir::Nodes& order) {
    for (const NodePtr& node : order) {
      if (const auto* loop = node->as<ir::Loop>()) owners_[loop->scope] = node.get();
      if (const auto* scan = node->as<ir::Scan>()) owners_[scan->scope] = node.get();
    }
    for (const NodePtr& node : order) {
      poll_interrupt();
      done_.emplace(node.get(), translated(node));
    }
  }

  Expr stored(const NodePtr& node) const {
    const Native& value = of(node);
    if (value.stored) return *value.stored;
    if (is_native(node->dtype)) return value.parts[0];
    if (is_half(node->dtype)) {
      return applied(functions_of(node->dtype).pack, DType::uint16, value.parts[0]);
    }
    if (const auto moved = moved_in_pairs(*node)) return *moved;
    return splice({Affine::axis(node->rank() + 1, node->rank(), -1)}, doubled(value.parts[0]),
                  doubled(value.parts[1]));
  }

 private:
  const Native& of(const NodePtr& node) const { return done_.at(node.get()); }

  // A view of complex numbers that are in memory is a view of that memory.
  std::optional<Expr> moved_in_pairs(const Node& node) const {
    const auto* seen = node.as<ir::View>();
    if (!seen && !node.as<ir::Reshape>()) return done_.at(&node).stored;
    const std::optional<Expr> source = moved_in_pairs(*node.inputs[0]);
    if (!source) return {};
    if (!seen) return reshape(*source, paired(node.shape));
    IndexMap map = seen->map;
    for (Affine& axis : map.axes) axis.coefficients.push_back(0);
    map.axes.push_back(Affine::axis(map.rank + 1, map.rank));
    ++map.rank;
    return view(*source, map, paired(node.shape));
  }

  // A routine has complex numbers as they are in memory.
  Native called(const Node& node, ir::Call call) const {
    for (auto* cores : {&call.operands, &call.results}) {
      for (ir::Core& core : *cores) {
        core = {computed_in(core.dtype), is_complex(core.dtype) ? paired(core.shape) : core.shape};
      }
    }
    Exprs inputs;
    for (const NodePtr& input : node.inputs) {
      inputs.push_back(is_complex(input->dtype) ? stored(input) : of(input).parts[0]);
    }
    const Shape shape = is_complex(node.dtype) ? paired(node.shape) : node.shape;
    return {{make(std::move(call), {computed_in(node.dtype)}, shape, inputs)}};
  }

  Native translated(const NodePtr& pointer) const {
    using namespace ir;
    const Node& node = *pointer;
    const auto is_plain = [](const NodePtr& it) { return is_native(it->dtype); };
    const bool has_slot = node.as<Parameter>() || node.as<Result>();
    if (!has_slot && is_plain(pointer) && std::ranges::all_of(node.inputs, is_plain)) {
      return {{Expr(with_inputs(pointer, nodes_of(all_parts(node))))}};
    }
    return std::visit(
        Overloaded{
            [&](const Input& input) {
              const ArraySpec spec = as_stored(ArraySpec::dense(node.dtype, node.shape));
              return loaded(make(input, {spec.dtype}, spec.shape), node);
            },
            [&](const Captured& held) {
              const Array array = as_stored(held.array);
              return loaded(make(Captured{array}, {array.dtype()}, array.shape()), node);
            },
            [&](const OneOf<Constant, ScalarInput, Index> auto&) {
              return from_real(part_of(node, 0), node.dtype);
            },
            [&](const Parameter& parameter) { return slots_of(node, parameter); },
            [&](const Result& result) {
              if (!is_complex(node.dtype) || !node.inputs[0]->as<Call>())
                return slots_of(node, result);
              return loaded(
                  make(result, {computed_in(node.dtype)}, paired(node.shape), all_parts(node)),
                  node);
            },
            [&](const Apply& apply) { return function_of(node, apply.function); },
            [&](const OneOf<View, Reshape> auto&) { return viewed(node); },
            [&](const OneOf<Check, Splice> auto&) { return part_by_part(node); },
            [&](const Take&) { return taken(node); },
            [&](const Update& update) { return updated(node, update); },
            [&](const Product& product) {
              if (!is_complex(node.dtype)) return widened(node);
              const Pair result = multiplied(node, product);
              return Native{{result.re, result.im}};
            },
            [&](const Reduce& reduce) {
              if (is_complex(node.inputs[0]->dtype)) {
                return Native{reduce_pair(reduce, of(node.inputs[0]).pair(), node.shape)};
              }
              return is_exact(reduce.reduction) ? Native{{part_of(node, 0)}} : widened(node);
            },
            [&](Scan scan) {
              scan.count = parts_before(node, scan.count);
              return with_all_parts(node, scan);
            },
            [&](Loop loop) {
              const int both = parts_before(node, loop.carried + loop.sliced);
              loop.carried = parts_before(node, loop.carried);
              loop.sliced = both - loop.carried;
              return with_all_parts(node, loop);
            },
            [&](const Sweep& sweep) {
              refuse_complex(node);
              return with_all_parts(node, sweep);
            },
            [&](const Call& call) { return called(node, call); },
        },
        node.op);
  }

  // The operations refuse these first, in their own words.
  static void refuse_complex(const Node& node) {
    for (const NodePtr& input : node.inputs) {
      if (is_complex(input->dtype)) refuse_dtype(input->dtype);
    }
  }

  Exprs all_parts(const Node& node) const {
    Exprs parts;
    for (const NodePtr& input : node.inputs) {
      parts.insert(parts.end(), of(input).parts.begin(), of(input).parts.end());
    }
    return parts;
  }

  Native with_all_parts(const Node& node, ir::Op op) const {
    return {{make(std::move(op), {computed_in(node.dtype)}, node.shape, all_parts(node))}};
  }

  // The same operation on one part of each complex input.
  Expr part_of(const Node& node, int part) const {
    Exprs inputs;
    for (const NodePtr& input : node.inputs) {
      inputs.push_back(of(input).parts[is_complex(input->dtype) ? part : 0]);
    }
    return moved(node, computed_in(node.dtype), inputs);
  }

  // Views of views are joined, and zeros stay in sight.
  static Expr moved(const Node& node, DType dtype, const Exprs& inputs) {
    if (const auto* seen = node.as<ir::View>()) return view(inputs[0], seen->map, node.shape);
    if (node.as<ir::Reshape>()) return reshape(inputs[0], node.shape);
    return make(node.op, {dtype}, node.shape, inputs);
  }

  Native part_by_part(const Node& node) const {
    Native value;
    for (int part = 0; part < parts_in(node.dtype); ++part) {
      value.parts.push_back(part_of(node, part));
    }
    return value;
  }

  Native widened(const Node& node) const { return {{rounded(part_of(node, 0), node.dtype)}}; }

  static Native from_real(const Expr& x, DType dtype) {
    return {is_complex(dtype) ? Exprs{x, zero(type_of(x), x.shape())} : Exprs{x}};
  }

  // Slots count the inputs of a scan or a loop, and a complex one has become two.
  static int parts_before(const Node& owner, int slot) {
    int count = 0;
    for (int i = 0; i < slot; ++i) count += parts_in(owner.inputs[i]->dtype);
    return count;
  }

  template <class Op>
  Native slots_of(const Node& node, Op op) const {
    const Node* owner = node.inputs.empty() ? nullptr : node.inputs[0].get();
    if constexpr (requires { op.scope; }) {
      if (owners_.contains(op.scope)) owner = owners_.at(op.scope);
    }
    if (owner && (owner->as<ir::Loop>() || owner->as<ir::Scan>())) {
      op.slot = parts_before(*owner, op.slot);
    }
    const bool is_sum = node.as<ir::Result>() && !owner->as<ir::Loop>();
    Native value;
    for (int part = 0; part < parts_in(node.dtype); ++part, ++op.slot) {
      const Expr slot = make(op, {computed_in(node.dtype)}, node.shape, all_parts(node));
      value.parts.push_back(is_sum ? rounded(slot, node.dtype) : slot);
    }
    return value;
  }

  Native viewed(const Node& node) const {
    Native value = part_by_part(node);
    const std::optional<Expr>& bits = of(node.inputs[0]).stored;
    if (bits && is_half(node.dtype)) value.stored = moved(node, bits->dtype(), {*bits});
    return value;
  }

  // A table of halves is not widened as a whole for a few of its rows.
  Native taken(const Node& node) const {
    const std::optional<Expr>& bits = of(node.inputs[0]).stored;
    if (!bits || !is_half(node.dtype)) return part_by_part(node);
    return loaded(moved(node, bits->dtype(), {*bits, of(node.inputs[1]).parts[0]}), node);
  }

  Native updated(const Node& node, ir::Update update) const {
    const std::optional<Expr>& target = of(node.inputs[0]).stored;
    if (!target) return part_by_part(node);
    Exprs inputs = {*target, stored(node.inputs[1])};
    if (node.inputs.size() > 2) inputs.push_back(of(node.inputs[2]).parts[0]);
    if (is_complex(node.dtype)) {
      update.place = update.place * 2;
      update.place.coefficients.push_back(1);
      if (inputs.size() > 2) inputs[2] = doubled(inputs[2] * 2);
    }
    return loaded(make(update, type_of(*target), target->shape(), inputs), node);
  }

  Pair multiplied(const Node& node, const ir::Product& product) const {
    constexpr i64 kThin = 4;
    const Native &a = of(node.inputs[0]), &b = of(node.inputs[1]);
    if (node.rank() == 2 && product == ir::Product{}) {
      const i64 rows = node.shape[0], columns = node.shape[1];
      if (a.stored && columns <= kThin && rows > kThin) return multiply_stored(*a.stored, b.pair());
      if (b.stored && rows <= kThin && columns > kThin) return multiply_stored(a.pair(), *b.stored);
    }
    return multiply_pairs(product, a.pair(), b.pair(), node.shape);
  }

  Native function_of(const Node& node, Function function) const {
    const Native &first = of(node.inputs.front()), &last = of(node.inputs.back());
    const DType working = computed_in(node.dtype);
    if (function == Function::cast) return converted(first, node.inputs[0]->dtype, node.dtype);
    if (function == Function::where) return part_by_part(node);
    if (function == Function::complex) {
      return {{astype(first.parts[0], working), astype(last.parts[0], working)}};
    }
    if (is_complex(node.inputs[0]->dtype)) {
      Exprs parts = complex_rule(function)(first.pair(), last.pair());
      for (Expr& part : parts) part = broadcast_to(part, node.shape);
      return {parts};
    }
    if (function == Function::nextafter) return {{next_half(node, part_of(node, 0))}};
    // A scan accumulates in float32, and only its results are rounded.
    const auto owner = node.open.empty() ? owners_.end() : owners_.find(node.open.back());
    const bool accumulates = owner != owners_.end() && owner->second->as<ir::Scan>();
    return accumulates || is_exact(function) ? part_by_part(node) : widened(node);
  }

  // `nudged` has taken float32's step in the right direction.
  Expr next_half(const Node& node, const Expr& nudged) const {
    const HalfFunctions half = functions_of(node.dtype);
    const Expr x = of(node.inputs[0]).parts[0];
    const Expr bits = applied(half.pack, DType::uint16, copysign(x, nudged));
    const Expr next = where(abs(nudged) > abs(x), bits + 1, bits - 1);
    return where(nudged == x || isnan(nudged), nudged, applied(half.unpack, x.dtype(), next));
  }

  static Native converted(const Native& value, DType from, DType to) {
    const Expr& x = value.parts[0];
    if (is_complex(from)) {
      if (to == DType::boolean) return {{x != 0 || value.parts[1] != 0}};
      if (!is_complex(to)) refuse_dtype(from);
      return {{astype(x, computed_in(to)), astype(value.parts[1], computed_in(to))}};
    }
    if (!is_half(to) || promote(from, to) == to) return from_real(astype(x, computed_in(to)), to);
    // By way of float32, a wider value would be rounded twice.
    const Expr wide = astype(x, promote(x.dtype(), DType::float32));
    return {{astype(rounded(wide, to), DType::float32)}};
  }

  std::unordered_map<ir::Scope, const Node*> owners_;
  std::unordered_map<const Node*, Native> done_;
};

}  // namespace

ArraySpec as_stored(ArraySpec spec) {
  if (is_half(spec.dtype)) spec.dtype = DType::uint16;
  if (!is_complex(spec.dtype)) return spec;
  for (i64& stride : spec.strides) stride *= 2;
  spec.strides.push_back(1);
  spec.shape.push_back(2);
  spec.dtype = computed_in(spec.dtype);
  return spec;
}

Array as_stored(const Array& array) {
  if (is_native(array.dtype())) return array;
  const ArraySpec spec = as_stored(array.spec());
  return Array::view(array.data(), spec.dtype, spec.shape, spec.strides, spec.device,
                     std::make_shared<Array>(array));
}

ir::Nodes use_native_types(const ir::Nodes& results) {
  const ir::Nodes order = ir::in_order(results);
  if (std::ranges::all_of(order, is_native, &Node::dtype)) return results;
  const Translator translator(order);
  ir::Nodes stored;
  for (const NodePtr& result : results) stored.push_back(translator.stored(result).node());
  return stored;
}

}  // namespace matfuse::plan
