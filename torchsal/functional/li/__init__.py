"""Li et al. 2013: the cost-sensitive LS-SVM (eq. 1-3) and the mean-shift hypergraph (eq. 4-9)."""
