//! Which chip a U-Boot was built for. Those of one maker's chips load at one address, so only their content tells.

use anyhow::{Result, ensure};
use memchr::memmem;
use pmuboot_boards::Board;

use crate::device_tree;

/// An image for every board of a chip holds a few dozen trees.
const TREE_LIMIT: usize = 256;

/// Refuses a program that says that it is for another chip, where the firmware would abort at its first register.
pub fn check(board: &Board, program: &[u8]) -> Result<()> {
    let mut named = compatibles(program);
    if named.is_empty() && board.ti().is_some() {
        named.extend(environment_soc(program));
    }
    ensure!(
        named.is_empty() || named.iter().any(|name| board.compatibles.contains(&name.as_str())),
        "it is for another chip: it was built for {:?}, and {} is for {}",
        named.last().map_or("", String::as_str),
        board.name,
        board.compatibles.first().unwrap_or(&"")
    );
    Ok(())
}

/// How the roots of the device trees in a program name their machines, each from the board to its chip.
fn compatibles(program: &[u8]) -> Vec<String> {
    let starts = memmem::find_iter(program, &device_tree::MAGIC).take(TREE_LIMIT);
    let trees = starts.filter_map(|at| {
        device_tree::parse(&program[at..program.len().min(at + device_tree::LINUX_LIMIT)]).ok()
    });
    let mut names = Vec::new();
    for (tree, _) in trees {
        names.extend(device_tree::strings(&tree.root, "compatible").into_iter().map(String::from));
    }
    names
}

/// Before U-Boot had device trees, its default environment named a TI chip as they do, but for the maker.
fn environment_soc(program: &[u8]) -> Option<String> {
    const VARIABLE: &[u8] = b"\0soc=";
    let value = &program[memmem::find(program, VARIABLE)? + VARIABLE.len()..];
    let name = str::from_utf8(value[..value.len().min(32)].split(|&byte| byte == 0).next()?).ok()?;
    let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric());
    is_name.then(|| format!("ti,{name}"))
}
