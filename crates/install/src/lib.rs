//! Chooses a way into a boot chain, and installs pmuboot there.
