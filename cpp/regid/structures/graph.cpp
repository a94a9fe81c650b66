#include "regid/structures/graph.h"

#include <stdexcept>

#include "regid/linalg/outer_products.h"
#include "regid/linalg/simd.h"

namespace regid {
namespace {

// A value with its derivatives by the first and the second operand.
struct Local {
  double value;
  double first = 0;
  double second = 0;
};

// At the edge of a domain, such as that of a square root, the slope counts as zero.
double tame(double slope) { return std::isfinite(slope) ? slope : 0; }

template <bool WithSlopes>
EIGEN_ALWAYS_INLINE Local apply(Operation operation, double a, double b) {
  const auto slope = [](const auto& formula) { return WithSlopes ? tame(formula()) : 0; };
  double v = 0;
  switch (operation) {
    case Operation::kAdd:
      return {a + b, 1, 1};
    case Operation::kSubtract:
      return {a - b, 1, -1};
    case Operation::kMultiply:
      return {a * b, b, a};
    case Operation::kDivide:
      v = a / b;
      return {v, 1 / b, -v / b};
    case Operation::kNegative:
      return {-a, -1};
    case Operation::kPower:
      v = std::pow(a, b);
      return {v, slope([&] { return a != 0 ? b * v / a : b == 1 ? 1 : 0; }), slope([&] { return v * std::log(a); })};
    case Operation::kSqrt:
      v = std::sqrt(a);
      return {v, slope([&] { return 0.5 / v; })};
    case Operation::kCbrt:
      v = std::cbrt(a);
      return {v, slope([&] { return v / a / 3; })};
    case Operation::kExp:
      v = std::exp(a);
      return {v, tame(v)};
    case Operation::kExpm1:
      v = std::expm1(a);
      return {v, tame(v + 1)};
    case Operation::kLog:
      return {std::log(a), tame(1 / a)};
    case Operation::kLog1p:
      return {std::log1p(a), tame(1 / (1 + a))};
    case Operation::kSin:
      return {std::sin(a), slope([&] { return std::cos(a); })};
    case Operation::kCos:
      return {std::cos(a), slope([&] { return -std::sin(a); })};
    case Operation::kTan:
      v = std::tan(a);
      return {v, 1 + v * v};
    case Operation::kArcsin:
      return {std::asin(a), slope([&] { return 1 / std::sqrt(1 - a * a); })};
    case Operation::kArccos:
      return {std::acos(a), slope([&] { return -1 / std::sqrt(1 - a * a); })};
    case Operation::kArctan:
      return {std::atan(a), 1 / (1 + a * a)};
    case Operation::kArctan2:
      return {std::atan2(a, b), tame(b / (a * a + b * b)), tame(-a / (a * a + b * b))};
    case Operation::kSinh:
      return {std::sinh(a), slope([&] { return std::cosh(a); })};
    case Operation::kCosh:
      return {std::cosh(a), slope([&] { return std::sinh(a); })};
    case Operation::kTanh:
      v = std::tanh(a);
      return {v, 1 - v * v};
    case Operation::kArcsinh:
      return {std::asinh(a), slope([&] { return 1 / std::sqrt(1 + a * a); })};
    case Operation::kAbsolute:
      return {std::abs(a), a < 0 ? -1.0 : 1.0};
    case Operation::kSign:
      return {a > 0 ? 1 : a < 0 ? -1 : a};
    case Operation::kFloor:
      return {std::floor(a)};
    case Operation::kMinimum:
      return a <= b || std::isnan(a) ? Local{a, 1, 0} : Local{b, 0, 1};
    case Operation::kMaximum:
      return a >= b || std::isnan(a) ? Local{a, 1, 0} : Local{b, 0, 1};
    case Operation::kLess:
      return {a < b ? 1.0 : 0.0};
    case Operation::kLessEqual:
      return {a <= b ? 1.0 : 0.0};
    case Operation::kEqual:
      return {a == b ? 1.0 : 0.0};
    default:
      return {a, 1};  // kWhere, whose choice the caller has put first
  }
}

}  // namespace

Graph::Graph(Index argument_count, Vector constant_values, const Eigen::MatrixXi& table, Indices result_slots)
    : arguments(argument_count), constants(std::move(constant_values)), results(std::move(result_slots)) {
  if (arguments < 0 || table.cols() != 4 || (table.array() < 0).any())
    throw std::invalid_argument("the graph is damaged");
  nodes.reserve(table.rows());
  for (Index k = 0; k < table.rows(); ++k) {
    const int slot = static_cast<int>(slots());
    if (table(k, 0) >= static_cast<int>(Operation::kCount) || table.row(k).tail(3).maxCoeff() >= slot)
      throw std::invalid_argument("the graph is damaged");
    nodes.push_back({static_cast<Operation>(table(k, 0)), table(k, 1), table(k, 2), table(k, 3), slot});
  }
  for (const Index slot : results) {
    if (slot < 0 || slot >= slots()) throw std::invalid_argument("the graph is damaged");
  }
}

std::vector<Graph::Node> Graph::needed(Span wanted, Index first_moving, bool moving) const {
  std::vector<char> is_needed(slots(), 0);
  std::vector<char> moves(slots(), 0);
  for (Index k = wanted.begin; k < wanted.end; ++k) is_needed[results[k]] = 1;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (is_needed[node->slot] != 0) is_needed[node->first] = is_needed[node->second] = is_needed[node->third] = 1;
  }
  std::fill(moves.begin() + first_moving, moves.begin() + arguments, 1);
  std::vector<Node> chosen;
  for (const Node& node : nodes) {
    moves[node.slot] = std::max({moves[node.first], moves[node.second], moves[node.third]});
    if (is_needed[node.slot] != 0 && (moves[node.slot] != 0) == moving) chosen.push_back(node);
  }
  return chosen;
}

void Graph::evaluate(const Vector& at, Vector& out) const {
  if (at.size() != arguments) throw std::invalid_argument("the graph takes another number of arguments");
  Tape tape(*this);
  for (Index k = 0; k < arguments; ++k) tape.value(k) = at[k];
  tape.run(nodes);
  out.resize(length(results));
  for (Index k = 0; k < out.size(); ++k) out[k] = tape.value(results[k]);
}

Tape::Tape(const Graph& graph) : values_(Vector::Zero(graph.slots())) {
  values_.segment(graph.arguments, graph.constants.size()) = graph.constants;
}

void Tape::set_directions(Index count) { slopes_.setZero(padded(count), values_.size()); }

template <bool WithSlopes>
void Tape::run_nodes(const std::vector<Graph::Node>& nodes) {
  double* const values = values_.data();
  double* const all = slopes_.data();
  const Index lanes = width();
  for (const Graph::Node& node : nodes) {
    int first = node.first;
    int second = node.second;
    if (node.operation == Operation::kWhere) first = second = values[node.third] != 0 ? first : second;
    const Local local = apply<WithSlopes>(node.operation, values[first], values[second]);
    values[node.slot] = local.value;
    for (Index k = 0; WithSlopes && k < lanes; k += simd::kWidth) {
      const simd::Packet own = simd::multiply(simd::broadcast(local.first), simd::load(all + first * lanes + k));
      simd::store(all + node.slot * lanes + k,
                  simd::multiply_add(simd::broadcast(local.second), simd::load(all + second * lanes + k), own));
    }
  }
}

void Tape::run(const std::vector<Graph::Node>& nodes) {
  width() > 0 ? run_nodes<true>(nodes) : run_nodes<false>(nodes);
}

}  // namespace regid
