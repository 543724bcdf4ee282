//! Seeded properties of `install` and `uninstall`, over made-up `config.txt` files.

use std::collections::HashMap;
use std::fs;

use fastrand::Rng;

use super::config::Config;
use super::section::{ARM_64BIT, Section};
use super::*;

const CASES: u64 = 1500;

#[rustfmt::skip]
const LINES: &[&str] = &[
    "", " ", "# comment", "#armstub=old.bin", "# caf\u{e9}", "[all]", "[ALL]", "[none]", "[pi0]", "[pi02]",
    "[pi1]", "[pi3]", "[pi3+]", "[pi4]", "[cm4]", "[gpio4=1]", "[EDID=X]", "armstub=other.bin", "arm_64bit=1",
    " gpu_mem = 64", "gpu_mem=16", "kernel=u-boot.bin", "dtparam=audio=on", "initramfs a.img followkernel",
];

/// Each model's filters.
const MODELS: [&[&str]; 7] = [
    &["pi1"],
    &["pi0", "board-type=0x09"],
    &["pi0", "pi0w", "board-type=0x0c"],
    &["pi0", "pi0w", "pi02"],
    &["pi3"],
    &["pi3", "pi3+", "gpio4=1"],
    &["pi4", "cm4", "edid=x"],
];

fn section(board: &str) -> Section {
    Section::new(board, pmuboot_boards::find(board).unwrap().pi.as_ref().unwrap())
}

/// `text` after an install for every model of the board.
fn with(board: &str, text: &[u8]) -> Vec<u8> {
    let (section, board) = (section(board), pmuboot_boards::find(board).unwrap());
    let width = board.core.is_armv8().then(|| ARM_64BIT.to_owned());
    let settings: Vec<_> = width.into_iter().chain([format!("armstub={}", section.stub)]).collect();
    let body = section::body(board.pi.unwrap().groups.iter().map(|group| (group, settings.clone())));
    section.marks.append(Some(text), &body)
}

fn without(board: &str, text: &[u8]) -> Vec<u8> {
    section(board).remove_from(text).text.unwrap()
}

fn made_up(rng: &mut Rng) -> Vec<u8> {
    let newline = ["\n", "\r\n"][rng.usize(..2)];
    let lines: Vec<_> = (0..rng.usize(..12)).map(|_| LINES[rng.usize(..LINES.len())]).collect();
    (lines.join(newline) + ["", newline][rng.usize(..2)]).into()
}

/// What a model that passes `filters` reads, worked out apart from the code under test.
fn seen_by(filters: &[&str], text: &[u8]) -> HashMap<String, String> {
    let (mut settings, mut model, mut other) = (HashMap::new(), true, true);
    for line in str::from_utf8(text).unwrap().to_lowercase().lines().map(str::trim) {
        match line.strip_prefix('[').map(|filter| filter.trim_end_matches(']')) {
            Some("all") => (model, other) = (true, true),
            Some(name) if name.starts_with("pi") || name.starts_with("cm") => model = filters.contains(&name),
            Some(name) => other &= filters.contains(&name),
            None if model && other && !line.starts_with('#') => {
                settings.extend(line.split_once('=').map(|(name, value)| (name.trim().into(), value.into())));
            }
            None => {}
        }
    }
    settings
}

#[test]
fn a_section_changes_its_own_models_and_no_other() {
    for seed in 0..CASES {
        let text = made_up(&mut Rng::with_seed(seed));
        for (board, own_models) in [("rpi1", 0..3), ("rpi3", 3..6), ("rpi4", 6..7)] {
            let installed = with(board, &text);
            for (index, model) in MODELS.iter().enumerate() {
                let mut expected = seen_by(model, &text);
                if own_models.contains(&index) {
                    expected.insert("armstub".into(), section(board).stub);
                    expected.extend((board != "rpi1").then(|| ("arm_64bit".into(), "1".into())));
                }
                assert_eq!(seen_by(model, &installed), expected, "seed {seed}, {model:?}");
            }
        }
    }
}

#[test]
fn two_boards_come_out_in_either_order_byte_for_byte() {
    for seed in 0..CASES {
        let text = made_up(&mut Rng::with_seed(seed));
        let both = with("rpi1", &with("rpi3", &text));
        assert_eq!(without("rpi3", &without("rpi1", &both)), text, "seed {seed}");
        assert_eq!(without("rpi1", &without("rpi3", &both)), text, "seed {seed}");
    }
}

#[test]
fn lines_added_anywhere_after_install_keep_their_meaning() {
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let mut edited = with("rpi3", &made_up(rng));
        let line_starts: Vec<_> = (1..=edited.len()).filter(|&at| edited[at - 1] == b'\n').collect();
        let at = rng.choice(line_starts).unwrap();
        edited.splice(at..at, [made_up(rng), b"\n".into()].concat());

        let left = without("rpi3", &edited);
        assert!(!str::from_utf8(&left).unwrap().contains("pmuboot"), "seed {seed}");
        for model in MODELS {
            let [before, after] = [&edited, &left].map(|text| {
                let mut settings = seen_by(model, text);
                settings.retain(|name, _| name != "armstub" && name != "arm_64bit");
                settings
            });
            assert_eq!(before, after, "seed {seed}, {model:?}");
        }
    }
}

#[test]
fn any_bytes_are_refused_or_restored() {
    let root = tempfile::tempdir().unwrap();
    let site = crate::sites::open(pmuboot_boards::find("rpi3").unwrap(), root.path(), None).unwrap();
    let path = root.path().join("config.txt");
    let mut restored = 0;
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let mut text = made_up(rng);
        for _ in 0..rng.usize(..4) {
            let noise = [b'\r', b'\n', b'[', b']', b'=', b'#', rng.u8(..)][rng.usize(..7)];
            let at = rng.usize(..=text.len());
            text.splice(at..at, vec![noise; [1, 1, 1, 120][rng.usize(..4)]]);
        }
        fs::write(&path, &text).unwrap();
        if RaspberryPi.admit(&site, false).is_ok() {
            let left = section("rpi3").remove_from(&with("rpi3", &text));
            assert!(left.bodies.len() == 1 && left.text == Some(text), "seed {seed}");
            restored += 1;
        }
    }
    assert!((CASES / 4..CASES).contains(&restored), "{restored} restored: both outcomes must occur");
}

#[test]
fn the_model_of_a_card_allows_what_each_pi_reads() {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::open(root.path(), None).unwrap();
    let groups = ["rpi1", "rpi3", "rpi4"]
        .map(|board| pmuboot_boards::find(board).unwrap().pi.unwrap().groups)
        .concat();
    // The two kinds of Pi 3 are in one group.
    let pairs: Vec<_> = [0, 1, 2, 4, 3, 3, 5].map(|group| &groups[group]).into_iter().zip(MODELS).collect();
    for seed in 0..CASES {
        let text = made_up(&mut Rng::with_seed(seed));
        for (group, model) in &pairs {
            let (config, seen) = (Config::parse(&text, &folder, group).unwrap(), seen_by(model, &text));
            for name in ["armstub", "arm_64bit", "kernel"] {
                let allowed: Vec<_> =
                    config.choices(name).iter().map(|line| line.map(|line| &line.value)).collect();
                assert!(allowed.contains(&seen.get(name)), "seed {seed}, {model:?}, {name}");
            }
        }
    }
}
