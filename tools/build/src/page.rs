//! Packs a Raspberry Pi's monitor into its page, by the sizes of its functions. See linker/monitor-page.ld.

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::fs;
use std::path::Path;

const GAPS: usize = 4;
/// The size of an instruction.
const STEP: usize = 4;

/// For each gap, the functions that go there.
#[derive(Default)]
pub struct Packing([Vec<String>; GAPS]);

impl Packing {
    /// The one that leaves the most room at the page's end, given the monitor as linked with empty gaps.
    pub fn best(elf: &[u8]) -> Result<Self> {
        let elf = object::File::parse(elf)?;
        let address = |name: String| -> Result<usize> {
            Ok(elf.symbol_by_name(&name).with_context(|| format!("no symbol {name}"))?.address() as usize)
        };
        let mut gaps = [0; GAPS];
        for (number, bytes) in gaps.iter_mut().enumerate() {
            let (start, end) =
                (address(format!("__gap{number}_start"))?, address(format!("__gap{number}_end"))?);
            *bytes = end.saturating_sub(start);
        }
        let text = elf.section_by_name(".text").context("no .text section")?.index();
        let mut functions = Vec::new();
        for symbol in elf.symbols() {
            if symbol.kind() == SymbolKind::Text && symbol.section_index() == Some(text) && symbol.size() != 0
            {
                functions.push((symbol.address(), symbol.size() as usize, symbol.name()?));
            }
        }
        // Functions that the compiler has merged share an address.
        functions.sort();
        functions.dedup_by_key(|function| function.0);

        let sizes: Vec<usize> = functions.iter().map(|function| function.1).collect();
        let mut packing = Self::default();
        for (function, gap) in functions.iter().zip(place(&sizes, gaps)) {
            if let Some(gap) = gap {
                packing.0[gap].push(function.2.into());
            }
        }
        Ok(packing)
    }

    /// Writes the files that the linker script includes.
    pub fn write(&self, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir)?;
        for (number, names) in self.0.iter().enumerate() {
            // A function's section has its name, after `.text.` or `.text.unlikely.`.
            let lines: String = names.iter().map(|name| format!("*(.text*.{name})\n")).collect();
            fs::write(dir.join(format!("gap{number}.ld")), lines)?;
        }
        Ok(())
    }
}

/// The gap, if any, that each size goes into, so that together they hold the most.
fn place(sizes: &[usize], gaps: [usize; GAPS]) -> Vec<Option<usize>> {
    // For each way to leave the gaps, the first choice that leads to it. There are few: they are whole instructions.
    let mut ways = std::collections::BTreeMap::from([(gaps.map(|bytes| bytes / STEP), Vec::new())]);
    for (index, size) in sizes.iter().map(|bytes| bytes.div_ceil(STEP)).enumerate() {
        for (left, chosen) in ways.clone() {
            for gap in (0..GAPS).filter(|gap| left[*gap] >= size) {
                let mut left = left;
                left[gap] -= size;
                ways.entry(left).or_insert_with(|| [&chosen[..], &[(index, gap)]].concat());
            }
        }
    }
    let (_, chosen) = ways.into_iter().min_by_key(|(left, _)| left.iter().sum::<usize>()).unwrap_or_default();
    (0..sizes.len())
        .map(|index| chosen.iter().find(|choice| choice.0 == index).map(|choice| choice.1))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(sizes: &[usize], gaps: [usize; GAPS]) -> [usize; GAPS] {
        let mut held = [0; GAPS];
        for (size, gap) in sizes.iter().zip(place(sizes, gaps)) {
            gap.inspect(|gap| held[*gap] += size);
        }
        held
    }

    #[test]
    fn the_gaps_are_filled_where_the_largest_first_would_not() {
        let mut sizes = [60, 52, 48, 500, 24, 40];
        for _ in 0..sizes.len() {
            sizes.rotate_left(1);
            assert_eq!(held(&sizes, [100, 0, 64, 20]), [100, 0, 64, 0]);
        }
    }

    #[test]
    fn what_fits_nowhere_is_left_out() {
        assert_eq!(place(&[8, 200], [4, 8, 4, 4]), [Some(1), None]);
        assert_eq!(place(&[], [4; GAPS]), []);
    }
}
