#include "regid/solve/path.h"

#include "regid/solve/active_set.h"
#include "regid/solve/coordinate_descent.h"

namespace regid {
namespace {

constexpr Index kMostFactored = 1500;

// A column is a candidate if its pull, carried on to the end of a batch, reaches this share of what it takes to enter.
constexpr double kScreen = 0.92;

Path empty_path(const PathRequest& request) {
  const Index count = request.l1_strengths.size();
  return {Matrix::Zero(request.terms.kinks.size(), count), Vector(count), Vector(count)};
}

void set_strengths(Separable& terms, const PathRequest& request, Index k) {
  terms.l1_strength = request.l1_strengths[k];
  terms.l2_strength = request.l2_strengths[k];
}

class ScreenedPath {
 public:
  ScreenedPath(Design& design, const PathRequest& request, Monitor& monitor)
      : design_(design),
        request_(request),
        monitor_(monitor),
        terms_(request.terms),
        path_(empty_path(request)),
        x_(terms_.feasible_origin()),
        residuals_(Matrix::Zero(design.rows(), Design::kBatch)),
        batch_pulls_(Design::kBatch, x_.size()),
        pulls_(x_.size()),
        trend_(Vector::Zero(x_.size())),
        is_candidate_(decltype(is_candidate_)::Zero(x_.size())) {
    if (!design.is_sparse()) exact_.emplace(design, x_);
    design.pull(x_, index_range(0, x_.size()), pulls_);
  }

  Path run() {
    const Index count = request_.l1_strengths.size();
    for (Index first = 0; first < count;) {
      const Span batch{first, std::min(first + Design::kBatch, count)};
      screen(batch);
      for (Index k = batch.begin; k < batch.end; ++k) solve(k, k - batch.begin);
      design_.correlate(residuals_, batch_pulls_);
      first = accept_until_violation(batch);
    }
    return std::move(path_);
  }

 private:
  void screen(Span batch) {
    const double strength = request_.l1_strengths[batch.end - 1];
    const double ahead = batch.begin > 0 ? strength - request_.l1_strengths[batch.begin - 1] : 0;
    candidates_.clear();
    for (Index j = 0; j < x_.size(); ++j) {
      const double needed = kScreen * strength * terms_.l1_weights[j] / 2;
      const bool is_likely = batch.begin > 0 ? std::abs(pulls_[j] + ahead * trend_[j]) >= needed : needed == 0;
      is_candidate_[j] = design_.energies()[j] > 0 && (is_likely || (is_candidate_[j] && is_retry_));
      is_candidate_[j] = is_candidate_[j] || x_[j] != 0 || (exact_ && exact_->is_active(j));
      if (is_candidate_[j]) candidates_.push_back(j);
    }
  }

  void solve(Index k, Index slot) {
    set_strengths(terms_, request_, k);
    if (exact_ && exact_->size() > kMostFactored) exact_.reset();
    if (exact_) {
      path_.converged = exact_->solve(terms_, candidates_, monitor_) && path_.converged;
      for (const Index j : candidates_) x_[j] = exact_->solution()[j];
    } else {
      guess(k);
      path_.converged =
          coordinate_descent(design_, terms_, candidates_, request_.tolerance, x_, monitor_) && path_.converged;
    }
    if (k < reached_) path_.parameters.col(k).setZero();
    for (const Index j : candidates_) path_.parameters(j, k) = x_[j];
    design_.residuals(x_, candidates_, residuals_.col(slot));
    reached_ = std::max(reached_, k + 1);
  }

  // An earlier solution for the same strength, or else the last two carried on in a straight line.
  void guess(Index k) {
    const Vector& strengths = request_.l1_strengths;
    if (k < reached_) {
      for (const Index j : candidates_) x_[j] = path_.parameters(j, k);
    } else if (k >= 2 && strengths[k - 1] != strengths[k - 2]) {
      const double ahead =
          std::clamp((strengths[k] - strengths[k - 1]) / (strengths[k - 1] - strengths[k - 2]), 0.0, 1.0);
      for (const Index j : candidates_)
        x_[j] = within_side(terms_, j, x_[j], x_[j] + ahead * (x_[j] - path_.parameters(j, k - 2)));
    }
  }

  // Returns the first strength that must be solved again. Columns that should have entered become candidates.
  Index accept_until_violation(Span batch) {
    Eigen::Array<double, Design::kBatch, 1> halves = Eigen::Array<double, Design::kBatch, 1>::Constant(kInfinity);
    halves.head(batch.size()) = request_.l1_strengths.segment(batch.begin, batch.size()) / 2;
    Index end = batch.end;
    std::vector<std::pair<double, Index>> violators;
    for (Index j = 0; j < x_.size(); ++j) {
      if (is_candidate_[j] || (batch_pulls_.col(j).array().abs() - halves * terms_.l1_weights[j]).maxCoeff() <= 0)
        continue;
      for (Index k = batch.begin; k < batch.end && design_.energies()[j] > 0; ++k) {
        set_strengths(terms_, request_, k);
        const double excess = std::abs(terms_.descent(j, 0, batch_pulls_(k - batch.begin, j)));
        if (excess <= 1e-11 * terms_.l1(j)) continue;
        violators.emplace_back(real(k) - excess / (excess + terms_.l1(j)), j);
        end = std::min(end, k);
        break;
      }
    }
    for (Index k = batch.begin; k < end; ++k) record(k, k - batch.begin);
    // The earliest and strongest first: among correlated columns, a few often settle the rest.
    const Index count = std::min<Index>(length(violators), 100 + 2 * length(candidates_));
    std::partial_sort(violators.begin(), violators.begin() + count, violators.end());
    for (Index v = 0; v < count; ++v) is_candidate_[violators[v].second] = true;
    is_retry_ = end < batch.end;
    if (end > batch.begin) remember_pulls(batch.begin, end - 1);
    return end;
  }

  void record(Index k, Index slot) {
    set_strengths(terms_, request_, k);
    Vector pulls(x_.size());
    for (const Index j : candidates_) pulls[j] = batch_pulls_(slot, j);
    path_.losses[k] = residuals_.col(slot).squaredNorm();
    path_.gaps[k] = duality_gap(terms_, candidates_, path_.parameters.col(k), pulls, path_.losses[k]);
  }

  // The pulls at the last accepted strength, and their slope by the strength.
  void remember_pulls(Index first, Index last) {
    const Index earlier = std::max<Index>(last - 2, std::max<Index>(first - 1, 0));
    if (earlier >= first) pulls_ = batch_pulls_.row(earlier - first);
    const double change = request_.l1_strengths[last] - request_.l1_strengths[earlier];
    if (change != 0) trend_ = (batch_pulls_.row(last - first).transpose() - pulls_) / change;
    pulls_ = batch_pulls_.row(last - first);
  }

  Design& design_;
  const PathRequest& request_;
  Monitor& monitor_;
  Separable terms_;
  Path path_;
  Vector x_;
  Matrix residuals_;
  Design::Batch batch_pulls_;
  Vector pulls_;
  Vector trend_;
  Eigen::Array<bool, Eigen::Dynamic, 1> is_candidate_;
  Indices candidates_;
  std::optional<ActiveSet> exact_;
  Index reached_ = 0;
  bool is_retry_ = false;
};

}  // namespace

Path follow_path(GramColumns& columns, const PathRequest& request, Monitor& monitor) {
  Path path = empty_path(request);
  Separable terms = request.terms;
  const Indices all = index_range(0, terms.kinks.size());
  ActiveSet active(columns, terms.feasible_origin());
  for (Index k = 0; k < path.losses.size(); ++k) {
    set_strengths(terms, request, k);
    path.converged = active.solve(terms, all, monitor) && path.converged;
    path.parameters.col(k) = active.solution();
    path.losses[k] = active.loss();
    path.gaps[k] = duality_gap(terms, all, active.solution(), active.pulls(), active.loss());
  }
  return path;
}

Path follow_path(Design& design, const PathRequest& request, Monitor& monitor) {
  return ScreenedPath(design, request, monitor).run();
}

}  // namespace regid
