//! What this machine is, found once.
