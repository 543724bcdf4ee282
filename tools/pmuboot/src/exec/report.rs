//! What a counted run found: as JSON, as a profile, and for people.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;

use pmuboot_profile::Counts;
use serde::{Deserialize, Serialize};

use super::symbols::Code;

/// So many functions are listed.
pub const LISTED: usize = 10;

/// Users keep these as baselines, so a field's name and meaning stay.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub command: Vec<String>,
    /// The program's exit status.
    pub status: u8,
    pub instructions: u64,
    #[serde(flatten)]
    pub conditions: Conditions,
    /// For each `--function`.
    pub calls: Vec<Calls>,
    /// The largest first.
    pub functions: Vec<Function>,
}

/// All but the program that a count depends on.
#[derive(Serialize, Deserialize)]
pub struct Conditions {
    pub seed: u64,
    pub core: String,
    pub qemu: String,
    pub kernel: String,
    /// Each one's fingerprint, by its name.
    pub libraries: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Calls {
    pub name: String,
    pub calls: u64,
    /// Of them all, with all that they call.
    pub instructions: u64,
    pub per_call: f64,
    /// Of one call. An older baseline has neither.
    pub cheapest: Option<u64>,
    pub costliest: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub file: String,
    /// Its own alone.
    pub instructions: u64,
}

impl Report {
    pub fn new(
        command: Vec<String>,
        status: u8,
        conditions: Conditions,
        watched: &[String],
        code: &Code,
        counts: &Counts,
    ) -> Self {
        let mut sums = BTreeMap::<_, u64>::new();
        for (range, count) in counts.ranges.iter().enumerate().filter(|(_, count)| **count != 0) {
            *sums.entry(code.describe(range)).or_default() += count;
        }
        let function =
            |((name, file), instructions): ((_, &str), _)| Function { name, file: file.into(), instructions };
        let mut functions: Vec<_> = sums.into_iter().map(function).collect();
        functions.sort_by_key(|function| Reverse(function.instructions));
        let calls = watched.iter().zip(&counts.watches).map(|(name, it)| Calls {
            name: name.clone(),
            calls: it.calls,
            instructions: it.instructions,
            per_call: it.instructions as f64 / it.calls.max(1) as f64,
            cheapest: Some(it.cheapest),
            costliest: Some(it.costliest),
        });
        Self {
            command,
            status,
            instructions: counts.ranges.iter().sum(),
            conditions,
            calls: calls.collect(),
            functions,
        }
    }

    /// In callgrind's format.
    pub fn profile(&self) -> String {
        let line = |text: &str| text.replace(char::is_control, " ");
        let (command, total) = (line(&self.command.join(" ")), self.instructions);
        let mut text = format!(
            "# callgrind format\nversion: 1\ncreator: pmuboot\ncmd: {command}\npositions: line\nevents: Ir\nsummary: {total}\n"
        );
        // Each name gets a number, lest one that starts with a bracket be taken for one.
        for (id, Function { name, file, instructions }) in (1..).zip(&self.functions) {
            let file = if file.is_empty() { "???".into() } else { line(file) };
            write!(text, "\nob=({id}) {file}\nfl=({id}) ???\nfn=({id}) {name}\n0 {instructions}\n").ok();
        }
        text + &format!("\ntotals: {total}\n")
    }

    /// A table of the largest functions.
    pub fn largest(&self) -> String {
        let row = |function: &Function| {
            let share = format!("{:.2}%", 100.0 * function.instructions as f64 / self.instructions as f64);
            format!("{:>15} {share:>9}  {}\n", grouped(function.instructions), function.label())
        };
        self.functions
            .iter()
            .take(LISTED)
            .map(row)
            .fold("The largest functions:\n".into(), |all, row| all + &row)
    }
}

impl Function {
    pub fn label(&self) -> String {
        let label = if self.name.starts_with('(') {
            self.name.clone()
        } else {
            format!("{} in {}", self.name, self.file)
        };
        label.replace(char::is_control, "?")
    }
}

/// With a comma for each thousand.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
