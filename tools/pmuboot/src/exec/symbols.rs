//! The machine's code: which pages it is in, and which functions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use cpp_demangle::DemangleOptions;
use object::{
    Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SegmentFlags, SymbolFlags, elf,
};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_profile::{PAGE_BYTES, Page, Plan, Range, digest};

/// What GCC and LLVM add to the name of a function's copy or part.
const CLONE_MARKS: [&str; 7] = [".constprop", ".isra", ".part", ".cold", ".lto_priv", ".llvm", ".localalias"];

/// What is known of one of the plan's ranges.
#[derive(Default)]
struct Origin {
    file: usize,
    /// The name to show comes first. Code between functions has none.
    symbols: Vec<Symbol>,
}

struct Symbol {
    name: String,
    /// It only chooses, when the program is loaded, the function that goes by this name.
    is_resolver: bool,
}

pub struct Code {
    pub plan: Plan,
    origins: Vec<Origin>,
    /// The program is first.
    files: Vec<String>,
}

impl Code {
    /// Of `files` and their names, those that have ARM code; a page that two have is the first one's. Symbols may also
    /// be in a sysroot's debug files.
    pub fn new<'a>(
        supervisor: &[u8],
        files: impl Iterator<Item = (String, &'a [u8])>,
        sysroots: &[PathBuf],
    ) -> Result<Self> {
        let own = object::File::parse(supervisor)?;
        let plan =
            Plan { is_64_bit: own.is_64(), pages: pages(&own, supervisor, 0, false), ranges: Vec::new() };
        let (mut code, mut place) = (Self { plan, origins: Vec::new(), files: Vec::new() }, 0);
        for (name, bytes) in files.filter(|(_, bytes)| bytes.starts_with(&elf::ELFMAG)) {
            let is_arm = |file: &object::File| {
                matches!(file.architecture(), Architecture::Aarch64 | Architecture::Arm)
            };
            let Some(file) = object::File::parse(bytes).ok().filter(is_arm) else { continue };
            code.plan.pages.extend(pages(&file, bytes, place, true));
            code.files.push(name);
            code.add_range(place, Vec::new());
            let debug = debug_file(&file, sysroots);
            let mut functions = functions(&file, debug.as_deref()).into_iter().peekable();
            while let Some((start, (end, symbols))) = functions.next() {
                code.add_range(place + start, symbols);
                let end = end.min(bytes.len() as u64);
                if functions.peek().is_none_or(|(next, _)| end < *next) {
                    code.add_range(place + end, Vec::new());
                }
            }
            place += bytes.len().next_multiple_of(PAGE_BYTES) as u64;
        }
        code.files.push(String::new());
        code.add_range(place, Vec::new());
        code.plan.pages.sort_by_key(|page| page.digest);
        code.plan.pages.dedup_by_key(|page| page.digest);
        Ok(code)
    }

    fn add_range(&mut self, start: u64, symbols: Vec<Symbol>) {
        self.plan.ranges.push(Range { start, is_function: !symbols.is_empty(), watches: 0 });
        self.origins.push(Origin { file: self.files.len() - 1, symbols });
    }

    /// The function and the file that a range belongs to.
    pub fn describe(&self, range: usize) -> (String, &str) {
        let Origin { file, symbols } = &self.origins[range];
        let name = match (symbols.first(), &*self.files[*file]) {
            (Some(symbol), _) if symbol.is_resolver => format!("{} (resolver)", readable(&symbol.name)),
            (Some(symbol), _) => readable(&symbol.name),
            (None, "") => "(vDSO and generated code)".into(),
            // Its name may differ from the baseline's.
            (None, _) if *file == 0 => "(no symbol in the program)".into(),
            (None, file) => format!("(no symbol in {file})"),
        };
        (name, &self.files[*file])
    }

    /// Has the plugin count the calls of each function: one with that name, or failing that with that end of a path.
    pub fn watch(&mut self, wanted: &[String]) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let symbols = self
            .origins
            .iter()
            .enumerate()
            .flat_map(|(range, it)| it.symbols.iter().map(move |it| (range, it)));
        let entries = symbols.filter(|(_, symbol)| !symbol.name.contains(".cold"));
        let entries: Vec<_> =
            entries.map(|(range, symbol)| (range, symbol, readable(&symbol.name))).collect();
        for (bit, wanted) in wanted.iter().enumerate() {
            let is_exact =
                |symbol: &Symbol, name: &str| [&*symbol.name, name, without_types(name)].contains(&&**wanted);
            let mut found: Vec<_> =
                entries.iter().filter(|(_, symbol, name)| is_exact(symbol, name)).collect();
            if found.is_empty() {
                let end = format!("::{wanted}");
                found.extend(entries.iter().filter(|(.., name)| without_types(name).ends_with(&end)));
                let names: BTreeSet<_> = found.iter().map(|(.., name)| without_types(name)).collect();
                let some: Vec<_> = names.iter().take(5).copied().collect();
                ensure!(
                    names.len() <= 1,
                    "{} functions are called {wanted}: name one, as in {}",
                    names.len(),
                    some.join(", ")
                );
            }
            if found.is_empty() {
                let likeness = |name: &&str| {
                    (strsim::jaro(name.rsplit("::").next().unwrap_or(name), wanted) * 100.0) as u32
                };
                let nearest = entries
                    .iter()
                    .map(|(.., name)| &**name)
                    .max_by_key(likeness)
                    .filter(|it| likeness(it) > 85);
                bail!(
                    "it has no function {wanted}{}. A function needs its symbol, so do not strip the program, and \
                     keep the function from being inlined",
                    nearest.map_or(String::new(), |name| format!(" (but it has {name})"))
                );
            }
            ensure!(
                found.iter().all(|(_, symbol, _)| !symbol.is_resolver),
                "{wanted} stands for one of several functions, chosen when the program starts: name the one that \
                 --profile shows, or a caller"
            );
            found.iter().for_each(|(range, ..)| self.plan.ranges[*range].watches |= 1 << bit);
        }
        Ok(())
    }
}

/// Where in a file the byte at `address` is.
pub fn file_offset(file: &object::File, address: u64) -> Option<u64> {
    file.segments().find_map(|segment| offset_in(&segment, address))
}

fn offset_in(segment: &object::Segment, address: u64) -> Option<u64> {
    let (start, length) = segment.file_range();
    address.checked_sub(segment.address()).filter(|&offset| offset < length).map(|offset| start + offset)
}

/// The executable segments that the file holds whole.
fn code_segments<'data, 'file>(
    file: &'file object::File<'data>,
) -> impl Iterator<Item = object::Segment<'data, 'file>> {
    let is_code = |flags| matches!(flags, SegmentFlags::Elf { p_flags } if p_flags & elf::PF_X != 0);
    file.segments()
        .filter(move |segment| is_code(segment.flags()) && segment.data().is_ok_and(|it| !it.is_empty()))
}

fn pages(file: &object::File, bytes: &[u8], place: u64, is_counted: bool) -> Vec<Page> {
    let starts = code_segments(file).flat_map(|segment| {
        let (start, length) = segment.file_range();
        (start as usize / PAGE_BYTES * PAGE_BYTES..(start + length) as usize).step_by(PAGE_BYTES)
    });
    let page = |start: usize| Page {
        digest: digest(&bytes[start..bytes.len().min(start + PAGE_BYTES)]),
        place: place + start as u64,
        is_64_bit: file.is_64(),
        is_counted,
    };
    starts.map(page).collect()
}

/// As Debian's `-dbgsym` packages install it.
fn debug_file(file: &object::File, sysroots: &[PathBuf]) -> Option<Vec<u8>> {
    let id: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
    let (folder, name) = id.split_at_checked(2)?;
    let path = format!("usr/lib/debug/.build-id/{folder}/{name}.debug");
    sysroots.iter().find_map(|root| files::read(&root.join(&path), IMAGE_LIMIT).ok())
}

/// By each function's offset in the file: its end, and its names.
fn functions(file: &object::File, debug: Option<&[u8]>) -> BTreeMap<u64, (u64, Vec<Symbol>)> {
    let debug = debug.and_then(|bytes| object::File::parse(bytes).ok());
    let source = debug.as_ref().unwrap_or(file);
    let segments: Vec<_> = code_segments(file).collect();
    let mut functions = BTreeMap::<u64, (u64, Vec<Symbol>)>::new();
    // Those with a size first, so that a mere label inside one can be left out.
    let mut symbols: Vec<_> = source.symbols().chain(source.dynamic_symbols()).collect();
    symbols.sort_by_key(|symbol| (symbol.size() == 0, std::cmp::Reverse(symbol.address())));
    for symbol in symbols {
        let SymbolFlags::Elf { st_info, .. } = symbol.flags() else { continue };
        let is_resolver = st_info & 0xf == elf::STT_GNU_IFUNC;
        let is_label = st_info & 0xf == elf::STT_NOTYPE && symbol.is_global();
        let section = symbol.section_index().and_then(|index| source.section_by_index(index).ok());
        let (Some(section), Ok(name)) = (section, symbol.name()) else { continue };
        // The lowest bit marks T32.
        let address = symbol.address() & !1;
        let start = segments.iter().find_map(|segment| offset_in(segment, address));
        let Some(start) = start.filter(|_| st_info & 0xf == elf::STT_FUNC || is_resolver || is_label) else {
            continue;
        };
        let length = match symbol.size() {
            0 if functions.range(..start).next_back().is_some_and(|(_, (end, _))| start < *end) => continue,
            0 => section.address().saturating_add(section.size()).saturating_sub(address),
            size => size,
        };
        let (_, names) = functions.entry(start).or_insert((start.saturating_add(length), Vec::new()));
        names.push(Symbol { name: name.split('@').next().unwrap_or(name).into(), is_resolver });
    }
    for (_, names) in functions.values_mut() {
        names.sort_by_cached_key(|Symbol { name, .. }| (name.starts_with('_'), name.len(), name.clone()));
    }
    functions
}

/// A name as its source has it, without a C++ function's parameters.
fn readable(symbol: &str) -> String {
    let symbol = &symbol
        [..CLONE_MARKS.iter().filter_map(|mark| clone_mark(symbol, mark)).min().unwrap_or(symbol.len())];
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let options = DemangleOptions::new().no_params().no_return_type();
    let cpp = || {
        cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?.demangle(&options).ok()
    };
    rust.or_else(cpp).unwrap_or(symbol.into()).replace(char::is_control, "?")
}

/// Go's names have dots too, but no number after them.
fn clone_mark(symbol: &str, mark: &str) -> Option<usize> {
    let (name, rest) = symbol.split_once(mark)?;
    (rest.starts_with('.') || rest.is_empty() && matches!(mark, ".cold" | ".localalias"))
        .then_some(name.len())
}

/// Without the arguments of a template or a generic function.
fn without_types(name: &str) -> &str {
    let mut depth = 0;
    let start = name.rfind(|letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0
    });
    start.filter(|_| name.ends_with('>')).map_or(name, |start| name[..start].trim_end_matches("::"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_the_source() {
        for (symbol, name) in [
            ("deflate.part.0", "deflate"),
            ("f.constprop.0.isra.0", "f"),
            ("main.partition", "main.partition"),
            ("_ZN5bench8checksum17h0123456789abcdefE.llvm.123", "bench::checksum"),
            ("_ZN3geo4areaEdd", "geo::area"),
            ("_Z3maxIiET_S0_S0_", "max"),
            ("i", "i"),
            ("a\nfn=b", "a?fn=b"),
        ] {
            assert_eq!(without_types(&readable(symbol)), name);
        }
    }
}
