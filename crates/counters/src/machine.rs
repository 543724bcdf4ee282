//! [`hardware`](crate::hardware) under its former name.

pub use crate::hardware::{Hardware as Machine, Place, Register};
