#include "regid/prior/evidence.h"

#include "regid/linalg/dense.h"
#include "regid/prior/kernels.h"

namespace regid {
namespace {

// The misfit of a noise-free record is rounding error. This floor, relative to the energy, keeps its logarithm smooth.
double misfit_floor(const NormalEquations& equations) { return equations.has_root() ? 1e-24 : 1e-13; }

}  // namespace

bool build_penalty(const Prior& prior, const NormalEquations& equations, double negligible, QuadraticPenalty& penalty) {
  penalty.reset(equations.unknowns());
  return std::all_of(prior.blocks.begin(), prior.blocks.end(), [&](const PriorBlock& block) {
    const double energy =
        block.size() > 0 ? equations.gram.diagonal().segment(block.first, block.size()).maxCoeff() : 0;
    return append_block(block, negligible / (energy > 0 ? energy : 1), penalty);
  });
}

double Evidence::evaluate(const Prior& prior, double negligible) {
  if (!build_penalty(prior, equations_, negligible, penalty_) || !solver_.solve(equations_, penalty_)) return kInfinity;
  degrees_of_freedom_ = std::max(equations_.rows - real(penalty_.flat_count() - solver_.nullity()), 1.0);
  misfit_ = solver_.misfit() + misfit_floor(equations_) * equations_.energy() + 1e-200;
  noise_variance_ = prior.absolute ? prior.noise_variance : misfit_ / degrees_of_freedom_;
  return degrees_of_freedom_ * std::log(2 * kPi * noise_variance_) + misfit_ / noise_variance_ + solver_.log_det() +
         equations_.log_det_noise;
}

// The posterior second moment of coordinates i and j = i or i - 1, relative to the noise variance.
double Evidence::spread(Index i, Index j) const {
  const Vector& z = solver_.coordinates();
  return (i == j ? solver_.variances()[i] : solver_.covariances()[i]) + z[i] * z[j] / noise_variance_;
}

// Each link adds log(1 - r^2) + E (z_i - r z_(i-1))^2 / (1 - r^2), and z is theta over the decaying deviation.
void Evidence::add_markov_slope(const PriorBlock& block, const QuadraticPenalty::Block& part, const Vector& shares,
                                BlockSlope& slope) const {
  const double rho = correlation(block);
  const double rho_by_decay = block.kind == Kind::kDc ? 0 : rho / 2;
  const double rho_by_shape = block.kind == Kind::kDc ? 1 : 0;
  const Eigen::Vector3d rho_by(0, rho_by_decay, rho_by_shape);
  for (Index i = 0, z = part.offset; i < part.live; ++i, ++z) {
    const double place = block.entries[i];
    const double q = square(penalty_.own[z]);
    Eigen::Vector3d variance_by(1, place, 0);  // the derivatives of the innovation's log variance
    slope.gradient[kDecay] += place * (1 - q * spread(z, z));
    if (i > 0) {
      const double r = -penalty_.link[z] / penalty_.own[z];
      const double gap = place - block.entries[i - 1];
      const double r_by_rho = gap == 1 ? 1 : gap * std::pow(rho, gap - 1);
      const double cross = spread(z, z - 1);
      const double before = spread(z - 1, z - 1);
      slope.gradient[kDecay] += q * r * ((2 * place - gap) * cross - (place - gap) * r * before);
      slope.gradient += r_by_rho * 2 * q * (q * (r * (spread(z, z) + before) - (1 + r * r) * cross) - r) * rho_by;
      variance_by -= r_by_rho * 2 * q * r * rho_by;
      slope.curvature += shares[z] * 2 * q * square(r_by_rho) * rho_by * rho_by.transpose();
    }
    slope.curvature += shares[z] * variance_by * variance_by.transpose();
  }
}

// trace(dK (Q - v v' / s)), where Q = G - G T M^-1 T' G and v = X' (y - X theta).
double Evidence::dense_shape_slope(const PriorBlock& block, const QuadraticPenalty::Block& part) const {
  const auto rows = solver_.half_transformed().middleRows(part.offset, part.live);
  Matrix q = equations_.gram.block(part.first, part.first, part.live, part.live);
  add_gram(q, lower_product(solver_.inverse_factor(), rows.transpose()), -1);
  const Vector v = equations_.moment().segment(part.first, part.live) - rows * solver_.coordinates();
  const Matrix change = covariance_slope(block, part.live);
  return change.cwiseProduct(q).sum() - v.dot(change * v) / noise_variance_;
}

std::vector<BlockSlope> Evidence::slopes(const Prior& prior) {
  solver_.invert();
  const Vector shares = solver_.determination(penalty_);
  const Vector innovations = penalty_.innovations(solver_.coordinates());
  std::vector<BlockSlope> slopes(prior.blocks.size());
  for (Index b = 0; b < length(slopes); ++b) {
    const PriorBlock& block = prior.blocks[b];
    const QuadraticPenalty::Block& part = penalty_.blocks[b];
    BlockSlope& slope = slopes[b];
    double determined = 0;
    for (Index z = part.offset; z < part.offset + part.live; ++z) determined += penalty_.own[z] != 0 ? shares[z] : 0;
    slope.gradient[kScale] = determined - innovations.segment(part.offset, part.live).squaredNorm() / noise_variance_;
    if (is_markov(block.kind)) {
      add_markov_slope(block, part, shares, slope);
    } else if (part.live > 0 && (block.kind == Kind::kSs || block.kind == Kind::kSe)) {
      const Slot slot = block.kind == Kind::kSs ? kDecay : kShape;
      const double decay = block.values[kDecay];
      slope.gradient[slot] = dense_shape_slope(block, part);
      for (Index i = 0; i < part.live; ++i) {
        Eigen::Vector3d variance_by(1, 0, 0);
        if (slot == kDecay) variance_by[kDecay] = 3 * (block.entries[i] - (i > 1 ? decay / (1 - decay) : 0));
        slope.curvature += shares[part.offset + i] * variance_by * variance_by.transpose();
      }
      if (slot == kShape) slope.curvature(kShape, kShape) = 8 * determined;
    } else {
      slope.curvature(kScale, kScale) = determined;
    }
    // The information is the trace of a squared smoother, where the shares add up to the trace of the smoother.
    slope.curvature *= 0.7 * determined / (determined + 0.5);
  }
  return slopes;
}

}  // namespace regid
