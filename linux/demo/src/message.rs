//! What the supervisor sends the host over the console: [`MARK`], a header, then a body.

/// No text of the firmware's or the kernel's has it.
pub const MARK: u8 = 0x1e;

/// What a message is.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Kind {
    /// The program's standard output.
    Stdout,
    /// Its standard error.
    Stderr,
    /// Its `wait` status, then the length of the records in the window, each as a little-endian `u32`.
    Ended,
    /// The error of `execve`, as one such number.
    NotStarted,
    /// It reads standard input, which the host has not given.
    WantsInput,
    /// The saved machine runs.
    Resumed,
}

/// What goes before a body of `length` bytes.
pub fn start(kind: Kind, length: u16) -> [u8; 4] {
    let [low, high] = length.to_le_bytes();
    [MARK, kind as u8, low, high]
}

/// The kind and the body's length, from what follows the mark.
pub fn parse([kind, low, high]: [u8; 3]) -> Option<(Kind, u16)> {
    let kinds = [Kind::Stdout, Kind::Stderr, Kind::Ended, Kind::NotStarted, Kind::WantsInput, Kind::Resumed];
    Some((kinds.into_iter().find(|&known| known as u8 == kind)?, u16::from_le_bytes([low, high])))
}
