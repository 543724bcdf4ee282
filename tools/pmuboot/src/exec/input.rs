//! Standard input, which the machine gets whole or not at all.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result};
use pmuboot_image::files::{self, IMAGE_LIMIT};

/// Whether it may never end, and so is to be read only if the program asks for it.
pub fn is_stream() -> Result<bool> {
    let kind = File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata()?.file_type();
    Ok(kind.is_fifo() || kind.is_socket() || io::stdin().is_terminal())
}

pub fn read() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        eprintln!("note: the program reads its input, and gets it all at once: end it with Ctrl-D");
    }
    files::read_to_limit(io::stdin(), IMAGE_LIMIT).context("cannot read standard input")
}
