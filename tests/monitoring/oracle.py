"""Drift, estimates and learned thresholds from SciPy and scikit-learn, on pandas frames."""

import numpy as np
from scipy import stats
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

NAN = float("nan")


def psi(then, now, then_weight, now_weight):
    order = np.argsort(-then)
    top = np.cumsum(then_weight[order]) / then_weight.sum()
    edges = np.unique([then[order][np.argmax(top >= tenth / 10 - 1e-12)] for tenth in range(1, 10)])
    before, after = (
        np.maximum(np.bincount(np.digitize(scores, edges), weight, len(edges) + 1) / weight.sum(), 1e-4)
        for scores, weight in ((then, then_weight), (now, now_weight))
    )
    return ((after - before) * np.log(after / before)).sum()


def ks(then, now, then_weight, now_weight):
    if (np.r_[then_weight, now_weight] == 1).all():
        return stats.ks_2samp(then, now, method="asymp").statistic
    sides = np.r_[np.ones(len(then)), np.zeros(len(now))]
    fpr, tpr, _ = sk.roc_curve(sides, np.r_[then, now], sample_weight=np.r_[then_weight, now_weight])
    return np.abs(tpr - fpr).max()


def weights(rows, column):
    return rows[column].to_numpy() if column else np.ones(len(rows))


def drift(then, now, score, flagged, weight=None, dates=1):
    """Each metric's value and reference. `flagged` gives a frame's flags, by threshold."""

    def means(values_of):
        return tuple(
            np.average(values_of(rows), weights=weights(rows, weight)) if len(rows) else NAN
            for rows in (now, then)
        )

    both = then[score].to_numpy(), now[score].to_numpy(), weights(then, weight), weights(now, weight)
    distances = {"psi": psi, "ks_distance": ks, "wasserstein": stats.wasserstein_distance}
    return {
        **{
            (name, None): (of(*both) if len(then) and len(now) else NAN, NAN)
            for name, of in distances.items()
        },
        ("mean_score", None): means(lambda rows: rows[score]),
        **{("flag_rate", threshold): means(flags) for threshold, flags in flagged.items()},
        ("rows", None): (len(now), len(then) / dates),
    }


def chances(then, now, score, positive, weight=None):
    fitted = IsotonicRegression(out_of_bounds="clip").fit(then[score], positive, weights(then, weight))
    return fitted.predict(now[score])


def estimates(scores, chance, weight, flagged, tp_value=0.0, fp_value=0.0):
    """Each row twice: as a positive and as a negative."""
    y, twice = np.repeat([1, 0], len(scores)), np.tile(scores, 2)
    shares = np.r_[weight * chance, weight * (1 - chance)]
    found = {
        ("roc_auc", None): sk.roc_auc_score(y, twice, sample_weight=shares),
        ("average_precision", None): sk.average_precision_score(y, twice, sample_weight=shares),
        ("prevalence", None): np.average(chance, weights=weight),
    }
    for threshold, flags in flagged.items():
        both = {"y_true": y, "y_pred": np.tile(flags, 2).astype(int), "sample_weight": shares}
        own = dict(zip(("tn", "fp", "fn", "tp"), sk.confusion_matrix(**both).ravel(), strict=True))
        own |= {"recall": sk.recall_score(**both), "f1": sk.f1_score(**both)}
        own["precision"] = sk.precision_score(**both, zero_division=NAN)
        own["profit"] = (flags * weight * (chance * tp_value + (1 - chance) * fp_value)).sum()
        found |= {(name, threshold): value for name, value in own.items()}
    return found


def best_profit(scores, positive, tp_value, fp_value, weight=1.0):
    """The highest threshold that earns most."""
    earned = np.asarray(np.where(positive, tp_value, fp_value) * weight)
    candidates = np.r_[np.inf, np.unique(scores)[::-1]]
    return candidates[np.argmax([earned[np.asarray(scores) >= one].sum() for one in candidates])]
