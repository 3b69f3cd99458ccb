"""Three small real datasets with asymmetric misclassification costs. No download is needed."""

from importlib.resources import files

import pandas as pd

__all__ = ["load_bank_marketing", "load_breast_cancer", "load_german_credit"]


def load_german_credit() -> tuple[pd.DataFrame, pd.Series]:
    """Load 1,000 loans, of which 300 are bad credit risks.

    The positive class is ``"bad"``. The source specifies the costs: a false negative (lending to
    a bad risk) costs five times as much as a false positive (rejecting a good risk).

    Returns
    -------
    X : DataFrame of shape (1000, 20)
        7 numeric and 13 text columns. Amounts are in Deutsche Mark (DM).
    y : Series of shape (1000,)
        The class labels, ``"good"`` or ``"bad"``.

    Notes
    -----
    Source: H. Hofmann (1994), Statlog (German Credit Data), UCI Machine Learning Repository,
    doi:10.24432/C5NC77; licence CC BY 4.0. All rows are kept. The level codes are replaced by short
    forms of the descriptions in its code table.

    That code table has known errors (U. Grömping 2019, *South German Credit Data: Correcting a
    Widely Used Data Set*), which are left as published. Levels of ``checking_account``,
    ``credit_history`` and ``personal_status``, among others, have the wrong description, and
    ``foreign_worker`` is reversed. ``installment_rate`` and ``residence_since`` are codes of
    intervals, not amounts. The wrong level names do not affect predictions, but must not be
    interpreted. Bad loans were oversampled: 30% is not the bank's default rate.

    Examples
    --------
    >>> X, y = load_german_credit()
    >>> X.shape, int((y == "bad").sum())
    ((1000, 20), 300)
    """
    return _read_bundled_csv("german_credit.csv.gz", target_column="credit_risk")


def load_bank_marketing() -> tuple[pd.DataFrame, pd.Series]:
    """Load 4,000 clients whom a Portuguese bank phoned to offer a term deposit.

    The positive class is ``"subscribed"``: a false negative (a lost subscriber) costs more than a
    false positive (an unsuccessful call). The source specifies no costs.

    Returns
    -------
    X : DataFrame of shape (4000, 15)
        6 numeric and 9 text columns. ``days_since_previous_campaign`` is missing for clients
        not contacted in an earlier campaign (-1 in the source). ``"unknown"`` is an ordinary
        level.
    y : Series of shape (4000,)
        The class labels, ``"subscribed"`` or ``"declined"``.

    Notes
    -----
    Source: S. Moro, P. Rita and P. Cortez (2014), Bank Marketing, UCI Machine Learning
    Repository, doi:10.24432/C5K306; licence CC BY 4.0. The rows are a simple random sample of the
    45,211 in ``bank-full.csv``, drawn by ``DataFrame.sample(4000, random_state=0)`` and kept in
    their original order. Columns and labels are renamed.

    The length of the call, ``duration``, is excluded: it leaks the target, and is not known
    until the call has ended. ``contact_type``, ``day``, ``month`` and ``calls_this_campaign``
    describe the last call to a client, so they are not known when a campaign starts.

    Examples
    --------
    >>> X, y = load_bank_marketing()
    >>> X.shape, sorted(set(y))
    ((4000, 15), ['declined', 'subscribed'])
    """
    return _read_bundled_csv("bank_marketing.csv.gz", target_column="response")


def load_breast_cancer() -> tuple[pd.DataFrame, pd.Series]:
    """Load 569 breast tumours, of which 212 are malignant.

    The positive class is ``"malignant"``. The source specifies no costs.

    Returns
    -------
    X : DataFrame of shape (569, 30)
        30 numeric measurements of cell nuclei in an image of a fine-needle sample.
    y : Series of shape (569,)
        The class labels, ``"malignant"`` or ``"benign"``.

    Notes
    -----
    Source: W. Wolberg, O. Mangasarian, N. Street and W. Street (1995), Breast Cancer Wisconsin
    (Diagnostic), UCI Machine Learning Repository, doi:10.24432/C5DW2B; licence CC BY 4.0. All rows
    are read from scikit-learn's copy. That copy encodes malignant as 0, so using its label 1 as
    the positive class would swap the two costs.

    Examples
    --------
    >>> X, y = load_breast_cancer()
    >>> X.shape, int((y == "malignant").sum())
    ((569, 30), 212)
    """
    import sklearn.datasets  # deferred, because it would slow down `import cbc`

    dataset = sklearn.datasets.load_breast_cancer(as_frame=True)
    return dataset.data, pd.Series(dataset.target_names[dataset.target], name="diagnosis")


def _read_bundled_csv(filename: str, target_column: str) -> tuple[pd.DataFrame, pd.Series]:
    """Read the gzipped CSV resource ``filename``; return the features and ``target_column``."""
    with (files(__name__) / filename).open("rb") as file:
        table = pd.read_csv(file, compression="gzip")
    return table.drop(columns=target_column), table[target_column]
