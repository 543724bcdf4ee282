//! Why nothing was installed, and what serves instead.

use std::{fmt, io};

use pmuboot_boards::Board;
use pmuboot_image::wrong_call::WrongCall;

/// Why a command failed.
#[derive(Debug)]
pub enum Error {
    /// The request is wrong, whatever the files may hold.
    WrongCall(WrongCall),
    /// This machine or boot folder cannot be served as it is. Nothing was changed.
    Refused(Refusal),
    /// A file could not be read or written.
    Failed(anyhow::Error),
}

/// Why a route does not serve, and the one that does.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// What stands in the way.
    pub cause: String,
    /// How to count all the same.
    pub instead: Instead,
}

/// A route that serves where another does not.
#[derive(Clone, Copy, Debug)]
pub enum Instead {
    /// `pmuctl run`, or the module.
    Run,
    /// `install --share`, which leaves a Pi's stub alone.
    Share,
    /// An install behind the boot loader that a Pi's firmware starts.
    Behind,
    /// An install that is not a trial.
    Lasting,
    /// An image that the user puts in place.
    Image(&'static Board),
}

/// Returns a [`Refusal`] that names an [`Instead`]. Any other error of a chain names [`Instead::Run`].
macro_rules! refuse {
    ($instead:ident, $($cause:tt)*) => {
        return Err($crate::error::Refusal {
            cause: format!($($cause)*),
            instead: $crate::error::Instead::$instead,
        }
        .into())
    };
}
pub(crate) use refuse;

/// Whether a file could not be read or written, as opposed to holding something that we cannot use.
pub fn is_io(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<io::Error>())
}

/// Whether root might have succeeded.
pub fn is_denied(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|it| it.downcast_ref::<io::Error>());
    causes.any(|it| it.kind() == io::ErrorKind::PermissionDenied)
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self { cause: format!("{error:#}"), instead: Instead::Run })
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast() {
            Ok(wrong) => Self::WrongCall(wrong),
            Err(error) if is_io(&error) => Self::Failed(error),
            Err(error) => Self::Refused(error.into()),
        }
    }
}

impl fmt::Display for Instead {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Run => {}
            Self::Share => f.write_str("`pmuboot install --share` needs no stub of its own. ")?,
            Self::Behind => f.write_str("Install behind it, with --board uefi or --board armv8-el2. ")?,
            Self::Lasting => {
                f.write_str("Without --try, install says how to undo it from another computer. ")?
            }
            Self::Image(board) => {
                write!(f, "`pmuboot image --board {}` makes an image for it. ", board.name)?
            }
        }
        f.write_str(
            "`sudo pmuctl doctor` says whether `pmuctl run` can count with no install: see docs/guide/machines.md",
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}. {}", self.cause, self.instead)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::WrongCall(wrong) => wrong.fmt(f),
            Self::Refused(refusal) => refusal.fmt(f),
            Self::Failed(error) if is_denied(error) => write!(f, "{error:#}. Did you leave out sudo?"),
            Self::Failed(error) => write!(f, "{error:#}"),
        }
    }
}

impl std::error::Error for Refusal {}
impl std::error::Error for Error {}
