#include "bindings.h"
#include "regid/prior/estimate.h"
#include "regid/solve/path.h"

namespace regid::bindings {
namespace {

template <class Item>
using Flat = py::array_t<Item, py::array::c_style | py::array::forcecast>;

// `sums(exact)` gives the Gram matrix of [X y], and a root of it or None.
Estimate fit_regression(const py::function& sums, Index columns, double rows, const Request& request) {
  Call call;
  const Terms terms = apply_request(request, {0, columns}, Vector::Ones(columns));
  const auto source = [&](Precision precision) {
    NormalEquations equations;
    call.in_python([&] {
      const py::tuple pair = sums(precision == Precision::kRoot);
      equations.gram = pair[0].cast<Matrix>();
      if (!pair[1].is_none()) equations.root = pair[1].cast<Matrix>();
    });
    equations.rows = rows;
    reduce_to_unknowns(equations, terms, Vector::Zero(columns));
    return equations;
  };
  return estimate_linear(source, terms, call);
}

}  // namespace

void bind_regression(py::module_& module) {
  module.def("fit_regression", &fit_regression);

  py::class_<PathRequest>(module, "PathRequest", py::module_local())
      .def(py::init([](Vector l1_strengths, Vector l2_strengths, Vector l1_weights, Vector l2_weights, Vector lower,
                       Vector upper, double tolerance) {
        Separable terms(l1_weights.size());
        terms.l1_weights = std::move(l1_weights);
        terms.l2_weights = std::move(l2_weights);
        terms.lower = std::move(lower);
        terms.upper = std::move(upper);
        return PathRequest{std::move(terms), std::move(l1_strengths), std::move(l2_strengths), tolerance};
      }));

  py::class_<Path>(module, "Path", py::module_local())
      .def_readonly("parameters", &Path::parameters)
      .def_readonly("losses", &Path::losses)
      .def_readonly("gaps", &Path::gaps)
      .def_readonly("converged", &Path::converged);

  module.def("gram_path", [](const ConstMatrixView& gram, const PathRequest& request) {
    Call call;
    GramColumns columns(gram);
    return follow_path(columns, request, call);
  });
  module.def("dense_path",
             [](const ConstMatrixView& matrix, Vector target, Vector constant, const PathRequest& request) {
               Call call;
               DenseDesign design(matrix, std::move(target), std::move(constant));
               return follow_path(design, request, call);
             });
  module.def("sparse_path", [](const Flat<std::int64_t>& starts, const Flat<std::int32_t>& rows,
                               const Flat<double>& values, Vector target, Vector constant, const PathRequest& request) {
    const SparseColumns matrix{starts.size() - 1, starts.data(), rows.data(), values.data()};
    Call call;
    SparseDesign design(matrix, std::move(target), std::move(constant));
    return follow_path(design, request, call);
  });
}

}  // namespace regid::bindings
