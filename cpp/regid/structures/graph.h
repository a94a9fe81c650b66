// A function as a list of elementary operations, evaluated with its derivatives in forward mode.
#pragma once

#include "regid/linalg/types.h"

namespace regid {

// The Python layer has the same list.
enum class Operation : int {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kNegative,
  kPower,
  kSqrt,
  kCbrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kArcsin,
  kArccos,
  kArctan,
  kArctan2,
  kSinh,
  kCosh,
  kTanh,
  kArcsinh,
  kAbsolute,
  kSign,
  kFloor,
  kMinimum,
  kMaximum,
  kLess,
  kLessEqual,
  kEqual,
  kWhere,
  kCount
};

// Its slots are the arguments, the constants, and then one for each node.
struct Graph {
  struct Node {
    Operation operation;
    int first;
    int second;  // like the next, the same as the first if there is none
    int third;
    int slot;
  };

  // `table` is (nodes, 4): each operation with the earlier slots that it reads. Throws std::invalid_argument.
  Graph(Index argument_count, Vector constant_values, const Eigen::MatrixXi& table, Indices result_slots);

  Index slots() const { return arguments + constants.size() + length(nodes); }
  // The nodes that these results need: those that depend on an argument from `first_moving` on, or the others.
  std::vector<Node> needed(Span wanted, Index first_moving, bool moving) const;
  void evaluate(const Vector& at, Vector& out) const;

  Index arguments;
  Vector constants;
  std::vector<Node> nodes;
  Indices results;
};

// The values of a graph's slots, and their slopes in some directions.
class Tape {
 public:
  explicit Tape(const Graph& graph);

  // Clears all slopes. Zero directions leaves them out.
  void set_directions(Index count);
  Index width() const { return slopes_.rows(); }
  double& value(Index slot) { return values_[slot]; }
  double* slopes(Index slot) { return slopes_.data() + slot * width(); }
  void run(const std::vector<Graph::Node>& nodes);

 private:
  template <bool WithSlopes>
  void run_nodes(const std::vector<Graph::Node>& nodes);

  Vector values_;
  Matrix slopes_;
};

}  // namespace regid
