//! Baselines and limits, for `pmuctl stat` and `pmuboot exec`.
