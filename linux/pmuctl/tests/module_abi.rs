//! What the module's C repeats, against the ABI crate and the boards.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use pmuboot_abi::handover::{STANDARD_PSCI, chosen, efi};
use pmuboot_abi::pmu::{CYCLE_COUNTER, MAX_EVENT_COUNTERS, PMCR, PMEVTYPER};
use pmuboot_abi::smc::{self, Error, feature, id};
use pmuboot_abi::{Access, clean};
use pmuboot_boards::monitor::{Level, Power};
use pmuboot_boards::{ALL, Kind};

const MODULE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../module");

/// Compiles abi.h, and compares each C expression with the value beside it.
fn assert_agree<E: AsRef<str>>(name: &str, pairs: impl IntoIterator<Item = (E, u32)>) {
    let mut source =
        String::from("#include <stdio.h>\n#include <string.h>\n#include \"abi.h\"\nint main(void) {\n");
    let mut expected = String::new();
    for (expression, value) in pairs {
        let expression = expression.as_ref();
        writeln!(source, "printf(\"%s = %u\\n\", {expression:?}, (unsigned)({expression}));").unwrap();
        writeln!(expected, "{expression} = {value}").unwrap();
    }
    let program = format!("{}/module-{name}", env!("CARGO_TARGET_TMPDIR"));
    fs::write(format!("{program}.c"), source + "}\n").unwrap();
    let compiler = Command::new("cc").args(["-I", MODULE, "-o", &program, &format!("{program}.c")]).status();
    assert!(compiler.unwrap().success());
    let printed = String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap();
    assert_eq!(printed.lines().count(), expected.lines().count());
    printed.lines().zip(expected.lines()).for_each(|(c, rust)| assert_eq!(c, rust));
}

fn source(file: &str) -> String {
    fs::read_to_string(format!("{MODULE}/{file}")).unwrap()
}

#[test]
fn the_constants_are_the_abis() {
    assert_agree(
        "constants",
        [
            ("SMC_UID", id::UID),
            ("SMC_REVISION", id::REVISION),
            ("SMC_INFO", id::INFO),
            ("SMC_SET_ACCESS", id::SET_ACCESS),
            ("SMC_GET_STATE", id::GET_STATE),
            ("SMC_READ_COUNTER", id::READ_COUNTER),
            ("SMC_LOCK", id::LOCK),
            ("SMC_GET_ENTRIES", id::GET_ENTRIES),
            ("UID_0", smc::UID[0]),
            ("UID_1", smc::UID[1]),
            ("UID_2", smc::UID[2]),
            ("UID_3", smc::UID[3]),
            ("REVISION_MAJOR", smc::REVISION[0]),
            ("THIS_CORE", smc::THIS_CORE),
            ("SMC_UNKNOWN", Error::Unknown as u32),
            ("SMC_BAD_ARGUMENT", Error::BadArgument as u32),
            ("SMC_LOCKED", Error::Locked as u32),
            ("SMC_TIMEOUT", Error::Timeout as u32),
            ("SMC_CORE_OFF", Error::CoreOff as u32),
            ("FEATURE_PMU", feature::PMU),
            ("FEATURE_CROSS_CORE", feature::CROSS_CORE),
            ("FEATURE_LOCKED", feature::LOCKED),
            ("FEATURE_EL2", feature::EL2),
            ("CYCLE_COUNTER", CYCLE_COUNTER),
            ("MAX_EVENT_COUNTERS", MAX_EVENT_COUNTERS as u32),
            ("PMCR_N(0x41036041)", PMCR::N.read(0x4103_6041)),
            ("PMEVTYPER_EVENT", PMEVTYPER::EVENT.mask),
            ("ACCESS_OFF", Access::Off as u32),
            ("ACCESS_READ", Access::Read as u32),
            ("ACCESS_FULL", Access::Full as u32),
        ],
    );
    let names = [("CHOSEN_BOARD", chosen::BOARD), ("EFI_BOARD", efi::BOARD), ("EFI_VENDOR", efi::GUID)];
    assert_agree("names", names.map(|(name, text)| (format!("strcmp({name}, {text:?})"), 0)));
}

#[test]
fn the_levels_and_a_clean_pmu_are_the_abis() {
    let mut pairs = Vec::new();
    for level in [Access::Off, Access::Read, Access::Full] {
        pairs.push((format!("pmuserenr_of({})", level as u32), level.pmuserenr()));
    }
    for bits in 0..0x80 {
        pairs.push((format!("level_of({bits})"), Access::from_pmuserenr(bits) as u32));
        pairs.push((format!("divides({bits})"), clean::divides(bits).into()));
    }
    for counters in 0..=MAX_EVENT_COUNTERS as u32 {
        pairs.push((format!("clean_enables({counters})"), clean::enables(counters)));
    }
    for first in 0..2 {
        pairs.push((format!("clean_filter({first})"), clean::filter(first == 1)));
        for second in 0..2 {
            pairs
                .push((format!("clean_control({first}, {second})"), clean::control(first == 1, second == 1)));
        }
    }
    assert_agree("rules", pairs);
}

#[test]
fn each_secure_monitor_without_psci_is_looked_for_where_its_board_keeps_it() {
    let table = source("discover.c");
    let mut places = Vec::new();
    for board in ALL {
        let Some(monitor) = board.monitor() else { continue };
        if monitor.level == Level::El2 || matches!(monitor.power, Power::Psci(_)) {
            continue;
        }
        for compatible in board.compatibles {
            let (_, row) = table.split_once(&format!("{{ {compatible:?}, ")).expect(compatible);
            let address = monitor.base() as usize + smc::UID_OFFSET;
            places.push((row.split(',').next().unwrap(), address as u32));
        }
    }
    assert_eq!(places.len(), table.matches(", MEMREMAP_").count());
    assert_agree("places", places);
}

#[test]
fn psci_and_tis_parts_have_the_names_that_the_firmware_knows() {
    for compatible in STANDARD_PSCI {
        assert!(source("discover.c").contains(&format!("{compatible:?}")), "{compatible}");
    }
    let ti = ALL.iter().filter(|board| matches!(board.kind, Kind::Stage(stage) if stage.ti.is_some()));
    let names: Vec<_> = ti.flat_map(|board| board.compatibles).collect();
    assert_eq!(names.len(), source("ti.c").matches("\"ti,").count());
    assert!(names.iter().all(|name| source("ti.c").contains(&format!("{name:?}"))));
}
