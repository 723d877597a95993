"""Li et al. 2013: the cost-sensitive LS-SVM and the mean-shift hypergraph."""
