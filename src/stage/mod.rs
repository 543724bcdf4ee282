//! The run-once stage.
