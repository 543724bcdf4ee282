//! `pmuboot image`: a board's firmware, in the form that the stage before it loads.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use pmuboot_image::{elf_address, executable, files, make, wrong_call};

use crate::options::Target;

#[derive(Args)]
pub struct ImageArgs {
    #[command(flatten)]
    pub target: Target,
    /// The stage to carry and start: a kernel, U-Boot or an application
    #[arg(long, value_name = "FILE")]
    pub next: Option<PathBuf>,
    /// The image to write; for zynqmp, a name that ends in .elf gives an ELF file
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
}

pub fn command(args: &ImageArgs) -> Result<()> {
    let ImageArgs { target, next, output } = args;
    let firmware = crate::firmware::for_board(target.board, &target.options)?;
    if next.as_ref().is_some_and(|next| files::same(next, output)) {
        wrong_call!(
            "{} is both --next and the output, and would be lost: name another output",
            output.display()
        );
    }
    let mut image = make(firmware, next.as_deref())?;
    if let Some(address) = elf_address(target.board)
        && output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("elf"))
    {
        image = executable(&image, address)?;
    }
    files::write(output, &image)?;
    eprintln!("{}: {} image, {} bytes", output.display(), target.board.name, image.len());
    Ok(())
}
