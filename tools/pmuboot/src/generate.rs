//! `pmuboot generate`: the files that a package installs beside the command.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Command, ValueEnum};
use clap_complete::Shell;
use pmuboot_boards::monitor::Handoff;
use pmuboot_image::files;
use pmuboot_image::wrong_call::WrongCall;

use crate::options::OptionArgs;

#[derive(Clone, Copy, ValueEnum)]
pub enum Generated {
    /// Completions for bash, fish and zsh
    Completions,
    /// Manual pages
    Man,
    /// The image, with default options, of each board that needs no --next
    Images,
}

pub fn command(what: Generated, cli: Command, folder: &Path) -> Result<()> {
    let write = || {
        fs::create_dir_all(folder)?;
        match what {
            Generated::Completions => completions(cli, folder),
            Generated::Man => Ok(clap_mangen::generate_to(cli, folder)?),
            Generated::Images => images(folder),
        }
    };
    write().with_context(|| format!("cannot write into {}", folder.display()))
}

fn completions(mut cli: Command, folder: &Path) -> Result<()> {
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut cli, "pmuboot", folder)?;
    }
    Ok(())
}

fn images(folder: &Path) -> Result<()> {
    for board in pmuboot_boards::ALL {
        let image = match crate::firmware::for_board(board, &OptionArgs::default())
            .and_then(|code| pmuboot_image::make(code, None))
        {
            Err(error) if error.is::<WrongCall>() => continue,
            image => image?,
        };
        let is_efi = board.monitor().is_some_and(|monitor| matches!(monitor.handoff, Handoff::Efi));
        let path = folder.join(board.name);
        files::write(&path.with_extension(if is_efi { "efi" } else { "bin" }), &image)?;
        if let Some(address) = pmuboot_image::elf_address(board) {
            files::write(&path.with_extension("elf"), &pmuboot_image::executable(&image, address)?)?;
        }
    }
    Ok(())
}
