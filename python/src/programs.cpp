// Graphs, and the programs and plans that come of them.
#include "api/sketch.hpp"
#include "base/check.hpp"
#include "base/shape.hpp"
#include "bindings.hpp"
#include "gil.hpp"
#include "matfuse/program.hpp"

namespace matfuse::python {
namespace {

void bind_plan(nb::module_& module) {
  nb::class_<Plan::Step>(module, "Step", "One kernel of a plan.")
      .def_ro("kind", &Plan::Step::kind)
      .def_ro("detail", &Plan::Step::detail)
      .def_ro("flops", &Plan::Step::flops)
      .def_ro("bytes", &Plan::Step::bytes)
      .def_ro("repeats", &Plan::Step::repeats)
      .def_ro("sources", &Plan::Step::sources)
      .def("__repr__",
           [](const Plan::Step& step) { return fmt::format("<{}: {}>", step.kind, step.detail); });

  nb::class_<Plan>(module, "Plan", "What a call would do. It prints as a table.")
      .def_ro("target", &Plan::target)
      .def_prop_ro("steps", [](const Plan& plan) { return plan.steps; })
      .def_ro("notes", &Plan::notes)
      .def_ro("flops", &Plan::flops)
      .def_ro("workspace_bytes", &Plan::workspace_bytes)
      .def("__repr__", &Plan::str);
}

void bind_spec(nb::module_& module) {
  nb::class_<ArraySpec>(module, "Spec")
      .def(
          "__init__",
          [](ArraySpec* self, DType dtype, const Shape& shape,
             const std::optional<Strides>& strides, int device) {
            ArraySpec spec = ArraySpec::dense(dtype, shape, Device{device});
            if (strides) spec.strides = *strides;
            new (self) ArraySpec(std::move(spec));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def_ro("dtype", &ArraySpec::dtype)
      .def_ro("shape", &ArraySpec::shape)
      .def_ro("strides", &ArraySpec::strides)
      .def_prop_ro("device", [](const ArraySpec& spec) { return spec.device.ordinal; });
}

Program make_program(const api::Sketch& sketch, const std::vector<ArraySpec>& inputs, int scalars,
                     int home, Precision precision, bool reorder, Placement device,
                     const std::vector<int>& updates) {
  return sketch.plan(inputs, scalars, Device{home}, {precision, reorder, device}, updates);
}

Plan explain(const Program& program, std::string_view target,
             const std::vector<std::string>& notes) {
  Plan described = program.explain(target);
  described.notes.insert(described.notes.begin(), notes.begin(), notes.end());
  return described;
}

void bind_planning(nb::module_& module) {
  nb::enum_<Precision>(module, "Precision")
      .value("auto", Precision::automatic)
      .value("plain", Precision::plain);
  nb::enum_<Placement>(module, "Placement")
      .value("auto", Placement::automatic)
      .value("cpu", Placement::cpu)
      .value("cuda", Placement::cuda);

  nb::class_<Program>(module, "Program")
      .def_prop_ro("results", [](const Program& program) { return program.results(); })
      .def_prop_ro("overwrites", &Program::overwrites)
      .def("explain", released(&explain));

  nb::class_<api::Sketch>(module, "Sketch")
      .def(nb::init<const Exprs&, ir::Scope>())
      .def("__hash__", [](const api::Sketch& sketch) { return sketch.hash() >> 2; })
      .def("__eq__", [](const api::Sketch& a, const api::Sketch& b) { return a == b; })
      .def("plan", released(&make_program));
}

}  // namespace

void bind_programs(nb::module_& module) {
  bind_plan(module);
  bind_spec(module);
  bind_planning(module);
}

}  // namespace matfuse::python
