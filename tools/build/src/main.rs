//! Builds for bare metal, in `target/firmware`.
//!
//! - `pmuboot-build [clippy] [BOARD...]` builds or lints firmware, by default every board's.
//! - `pmuboot-build cargo VERB TARGET [ARGUMENTS...]` runs cargo with the firmware's flags, so that `core` is
//!   built once for all. Further `--target`s must have the first one's width, unless VERB is `clippy`.

use anyhow::{Context, Result, ensure};
use std::path::Path;

fn main() -> Result<()> {
    let dir = pmuboot_build::workspace().join("target/firmware");
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cargo", verb, target, rest @ ..] => {
            let status = pmuboot_build::cross_cargo(verb, target, &dir)?.args(rest).status()?;
            ensure!(status.success(), "cargo {verb} failed for {target}");
            Ok(())
        }
        ["clippy", names @ ..] => firmware(names, true, &dir),
        names => firmware(names, false, &dir),
    }
}

fn firmware(names: &[&str], lint: bool, dir: &Path) -> Result<()> {
    let mut boards = names
        .iter()
        .map(|name| pmuboot_boards::find(name).with_context(|| format!("no board is named {name}")))
        .collect::<Result<Vec<_>>>()?;
    if boards.is_empty() {
        boards.extend(pmuboot_boards::ALL);
    }
    for board in boards {
        for &mode in pmuboot_build::modes(board) {
            if lint {
                pmuboot_build::clippy(board, mode, dir)?;
            } else if let Some(path) = pmuboot_build::build(board, mode, dir)? {
                println!("{}", path.display());
            }
        }
    }
    Ok(())
}
