#include "bindings.h"
#include "regid/prior/iterative_estimate.h"
#include "regid/prior/kernels.h"
#include "regid/prior/search_space.h"
#include "regid/structures/curve.h"
#include "regid/structures/graph.h"

namespace regid::bindings {
namespace {

using Pair = std::pair<double, double>;

Range to_range(const Pair& pair) { return {pair.first, pair.second}; }

std::vector<Kind> to_kinds(const std::vector<int>& numbers) {
  std::vector<Kind> kinds(numbers.size());
  std::transform(numbers.begin(), numbers.end(), kinds.begin(), [](int number) { return static_cast<Kind>(number); });
  return kinds;
}

// Raises the module's Failure, whose arguments the Python layer turns into a message.
void translate_failures(py::module_& module) {
  static const py::handle failure = py::exception<NotFinite>(module, "Failure").release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const TooFewRows& error) {
      py::set_error(failure, py::make_tuple("rows", error.rows, error.needed));
    } catch (const NotFinite&) {
      py::set_error(failure, py::make_tuple("overflow"));
    } catch (const BadStart&) {
      py::set_error(failure, py::make_tuple("start"));
    }
  });
}

void bind_request(py::module_& module) {
  py::class_<Request>(module, "Request", py::module_local())
      .def(py::init<>())
      .def_readwrite("strength", &Request::strength)
      .def_readwrite("bayesian", &Request::bayesian)
      .def_readwrite("weights", &Request::weights)
      .def_readwrite("root", &Request::root)
      .def_readwrite("l1_strength", &Request::l1_strength)
      .def_readwrite("l1_weights", &Request::l1_weights)
      .def_readwrite("nominal", &Request::nominal)
      .def_readwrite("fixed", &Request::fixed)
      .def_readwrite("lower", &Request::lower)
      .def_readwrite("upper", &Request::upper)
      .def("widened", &Request::widened)
      .def("padded", [](const Request& request, Index count) { return request.widened(-1, count); })
      .def("part", &Request::part)
      .def("add_kernel", [](Request& request, Index begin, Index end, const std::vector<int>& kinds, Pair scale,
                            Pair decay, Pair shape, Pair noise) {
        request.kernels.push_back(
            {{begin, end}, to_kinds(kinds), {to_range(scale), to_range(decay), to_range(shape)}, to_range(noise)});
      });

  module.def("kernel_precision_root", [](int kind, const Vector& places, double scale, double decay, double shape) {
    const Call call;
    QuadraticPenalty penalty;
    penalty.reset(places.size());
    if (!append_block({static_cast<Kind>(kind), 0, places, {}, {}, {scale, decay, shape}}, 1e-250, penalty))
      throw NotFinite{};
    return penalty.rows();
  });
}

// -2 log evidence and its gradient at a point of the tuner's search space, so that tests can check one by the other.
std::pair<double, Vector> evidence_criterion(const Request& request, const Matrix& gram, double rows, const Vector& x) {
  const NormalEquations equations = [&] {
    NormalEquations given;
    given.gram = gram;
    given.rows = rows;
    return given;
  }();
  Prior prior = apply_request(request, {0, equations.unknowns()}, Vector::Ones(equations.unknowns())).prior;
  const SearchSpace space(prior, equations, 1);
  if (x.size() != space.size()) throw py::value_error("the search space has another size");
  space.decode(x, prior);
  Evidence evidence(equations);
  const double value = evidence.evaluate(prior, Evidence::kExact);
  Vector gradient;
  Matrix curvature;
  if (std::isfinite(value)) space.differentiate(prior, evidence, gradient, curvature);
  return {value, gradient};
}

void bind_estimate(py::module_& module) {
  py::class_<Estimate>(module, "Estimate", py::module_local())
      .def_readonly("parameters", &Estimate::parameters)
      .def_readonly("covariance", &Estimate::covariance)
      .def_readonly("free", &Estimate::free)
      .def_readonly("undetermined", &Estimate::undetermined)
      .def_readonly("unknowns", &Estimate::unknowns)
      .def_readonly("l1", &Estimate::l1)
      .def_readonly("l1_strength", &Estimate::l1_strength)
      .def_property_readonly("freedom", [](const Estimate& e) { return e.rows - e.effective_parameters; })
      .def_readonly("loss", &Estimate::loss)
      .def_readonly("noise_variance", &Estimate::noise_variance)
      .def_property_readonly("prior_noise_variance", [](const Estimate& e) { return e.prior.noise_variance; })
      .def_property_readonly(
          "blocks",
          [](const Estimate& estimate) {
            py::list blocks;
            for (const PriorBlock& block : estimate.prior.blocks) {
              const auto [scale, decay, shape] = block.values;
              blocks.append(py::make_tuple(static_cast<int>(block.kind), scale, decay, shape, Vector(block.entries)));
            }
            return blocks;
          })
      .def_property_readonly("summary", [](const Estimate& e) {
        return py::make_tuple(e.loss + e.penalty, e.effective_parameters, e.log_evidence, e.iterations,
                              static_cast<int>(e.stop), !e.undetermined.empty(), e.duality_gap);
      });
}

Estimate least_squares(const py::function& residuals, const py::object& jacobian, const Vector& start,
                       const Request& request, bool huber, Index max_iterations, double tolerance,
                       const py::object& callback) {
  Curve curve{to_function(residuals), {}};
  Call call(callback);
  if (!jacobian.is_none()) {
    curve.jacobian = [&](const Vector& parameters, Matrix& out) {
      call.in_python([&] { out = jacobian(py::array_t<double>(parameters.size(), parameters.data())).cast<Matrix>(); });
    };
  }
  return fit_curve(curve, start, request, {huber, max_iterations, tolerance}, call);
}

}  // namespace

VectorFunction to_function(const py::object& function) {
  if (py::isinstance<Graph>(function)) {
    return
        [graph = function.cast<std::shared_ptr<Graph>>()](const Vector& at, Vector& out) { graph->evaluate(at, out); };
  }
  // Copies are made and dropped without the GIL, so they share one reference.
  const std::shared_ptr<py::object> code(new py::object(function), [](py::object* held) {
    const py::gil_scoped_acquire gil;
    delete held;
  });
  return [code](const Vector& at, Vector& out) {
    Call::innermost()->in_python([&] {
      const auto values =
          (*code)(py::array_t<double>(at.size(), at.data())).cast<py::array_t<double, py::array::c_style>>();
      out = ConstSamples(values.data(), values.size());
    });
  };
}

void bind_estimation(py::module_& module) {
  py::class_<Graph, std::shared_ptr<Graph>>(module, "Graph", py::module_local())
      .def(py::init<Index, Vector, const Eigen::MatrixXi&, Indices>())
      .def("__call__",
           [](const Graph& graph, const Vector& at) {
             Vector out;
             graph.evaluate(at, out);
             return out;
           })
      .def(
          "on_rows",
          [](const Graph& graph, const Matrix& rows) {
            Matrix all(rows.rows(), length(graph.results));
            Vector out;
            for (Index t = 0; t < rows.rows(); ++t) {
              graph.evaluate(rows.row(t), out);
              all.row(t) = out;
            }
            return all;
          },
          py::call_guard<Call>());
  translate_failures(module);
  bind_request(module);
  bind_estimate(module);
  module.def("evidence_criterion", &evidence_criterion);
  module.def("least_squares", &least_squares);
}

}  // namespace regid::bindings
