//! Errors in the command line itself, which have an exit status of their own.

use std::fmt;

/// The call is wrong, whatever the files that it names may hold.
#[derive(Debug)]
pub struct WrongCall(pub String);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// Returns a [`WrongCall`], as `bail!` returns any other error.
#[macro_export]
macro_rules! wrong_call {
    ($($message:tt)*) => { return Err($crate::wrong_call::WrongCall(format!($($message)*)).into()) };
}
