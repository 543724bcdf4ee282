//! What a package manager's file declares.

/// The files that make one tool call `/etc/pmuboot/hook`: with `packages` or `kernel` before an update, and with
/// `after` once all of it is done.
pub struct Hooks {
    /// A system that has this path uses the tool.
    pub sign: &'static str,
    /// Each file's path and text. Its comments must start with `#`.
    pub files: &'static [(&'static str, &'static str)],
}
