#include "bindings.h"
#include "regid/structures/nonlinear/blocks.h"
#include "regid/structures/nonlinear/narx.h"
#include "regid/structures/nonlinear/physical_dynamics.h"

namespace regid::bindings {
namespace {

using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Calls evaluate(row, by_parameters, by_arguments) on each row, for its values and both kinds of slopes.
template <class Evaluate>
std::tuple<Vector, Rows, Rows> on_rows(const Rows& rows, Index parameters, const Evaluate& evaluate) {
  const Call call;
  Vector values(rows.rows());
  Rows by_parameters(rows.rows(), parameters);
  Rows by_arguments(rows.rows(), rows.cols());
  for (Index t = 0; t < rows.rows(); ++t) {
    values[t] = evaluate(rows.data() + t * rows.cols(), parameters > 0 ? &by_parameters(t, 0) : nullptr,
                         by_arguments.data() + t * rows.cols());
  }
  return {std::move(values), std::move(by_parameters), std::move(by_arguments)};
}

void bind_physical(py::module_& module) {
  py::class_<PhysicalModel>(module, "PhysicalModel", py::module_local())
      .def(py::init([](const py::object& function, Index parameters, Index inputs, Index outputs, Vector start,
                       double dt, bool linear_hold, double tolerance, bool has_levels) {
        StateFunction own{parameters, start.size(), inputs, outputs, {}, {}};
        if (py::isinstance<Graph>(function)) {
          own.graph = function.cast<std::shared_ptr<Graph>>();
        } else {
          own.code = to_function(function);
        }
        return PhysicalModel{std::move(own), std::move(start), dt, linear_hold, tolerance, has_levels};
      }));
  py::class_<PhysicalDynamics, Dynamics>(module, "PhysicalDynamics", py::module_local())
      .def(py::init<PhysicalModel>())
      .def_property_readonly("strained_steps", &PhysicalDynamics::strained_steps);
  py::class_<PhysicalSystem, System>(module, "PhysicalSystem", py::module_local())
      .def(py::init<PhysicalModel, Vector, Vector>());
}

void bind_mappings(py::module_& module) {
  py::class_<Mapping>(module, "Mapping", py::module_local())
      .def(py::init([](int kind, Index features, Index count, Vector knots) {
        return Mapping(static_cast<Mapping::Kind>(kind), features, count, std::move(knots));
      }))
      .def("evaluate", [](Mapping mapping, const Vector& parameters, const Rows& features, bool with_slopes) {
        mapping.set_parameters(parameters);
        return on_rows(features, with_slopes ? mapping.size() : 0,
                       [&](auto... all) { return mapping.evaluate(all...); });
      });
  py::class_<Block>(module, "Block", py::module_local())
      .def(py::init<Mapping, double, double>())
      .def("evaluate", [](Block block, const Vector& parameters, const Rows& deviations) {
        block.set_parameters(parameters);
        return on_rows(deviations, block.size(),
                       [&](const double* x, double* own, double* slope) { return block.evaluate(*x, own, *slope); });
      });
}

void bind_black_boxes(py::module_& module) {
  py::class_<NarxEquation>(module, "NarxEquation", py::module_local())
      .def(
          py::init<Index, Eigen::MatrixXi, std::shared_ptr<Graph>, Indices, Vector, Vector, Indices, Mapping, double>())
      .def("evaluate", [](NarxEquation equation, const Vector& parameters, const Rows& lagged, bool with_slopes) {
        equation.set_parameters(parameters);
        return on_rows(lagged, with_slopes ? equation.size() : 0,
                       [&](auto... all) { return equation.evaluate(all...); });
      });
  py::class_<NarxModel>(module, "NarxModel", py::module_local())
      .def(py::init<std::vector<NarxEquation>, Index, Index, bool, bool, Vector>());
  py::class_<NarxDynamics, Dynamics>(module, "NarxDynamics", py::module_local()).def(py::init<NarxModel>());
  py::class_<NarxSystem, System>(module, "NarxSystem", py::module_local()).def(py::init<NarxModel, Vector, Vector>());
  py::class_<BlockModel>(module, "BlockModel", py::module_local())
      .def(py::init<Layout, std::vector<Block>, Vector, Vector, bool>());
  py::class_<BlockDynamics, Dynamics>(module, "BlockDynamics", py::module_local()).def(py::init<BlockModel>());
  py::class_<BlockSystem, System>(module, "BlockSystem", py::module_local()).def(py::init<BlockModel, Vector>());
}

}  // namespace

void bind_nonlinear(py::module_& module) {
  bind_physical(module);
  bind_mappings(module);
  bind_black_boxes(module);
}

}  // namespace regid::bindings
