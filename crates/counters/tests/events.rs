//! Events by name and number.

use pmuboot_counters::{Event, EventError, Family};

fn number(family: Family, text: &str) -> Result<u16, EventError> {
    family.event(text).map(Event::number)
}

#[test]
fn every_row_is_found_by_its_name_in_any_case_and_by_its_number() {
    for family in Family::ALL {
        assert!(family.events().is_sorted_by(|a, b| a.event.number() < b.event.number()));
        for row in family.events() {
            let n = row.event.number();
            let dashed = format!(" {}\r\n", row.name.to_lowercase().replace('_', "-"));
            for text in [row.name.into(), dashed, format!("{n}"), format!("{n:#x}"), format!("0X{n:04X}")] {
                assert_eq!(family.event(&text), Ok(row.event), "{family}: {text}");
            }
            assert_eq!(family.describe(row.event), Some(row));
        }
    }
}

#[test]
fn one_name_gives_each_family_its_own_number() {
    use Family::*;
    for (name, numbers) in [
        ("instructions", [(CortexA53, 0x08), (CortexR4, 0x08), (Arm1176, 0x07)]),
        ("Cycles", [(CortexA7, 0x11), (CortexA8, 0x11), (Arm1176, 0xFF)]),
        ("l2d_cache_refill", [(CortexA53, 0x17), (CortexA15, 0x17), (CortexA8, 0x44)]),
        ("l1i_cache", [(CortexA53, 0x14), (CortexA8, 0x50), (CortexR4, 0x58)]),
        ("branch_misses", [(CortexA15, 0x10), (Armv8, 0x10), (Arm1176, 0x06)]),
    ] {
        for (family, expected) in numbers {
            assert_eq!(number(family, name), Ok(expected), "{name} on {family}");
        }
    }
}

#[test]
fn an_event_that_a_core_lacks_is_unknown() {
    use Family::*;
    for (family, name) in [(CortexA15, "ld_retired"), (CortexR4, "l1d_tlb_refill"), (CortexA53, "inst_spec")]
    {
        assert_eq!(number(family, name), Err(EventError::Unknown(family)));
    }
}

#[test]
fn bad_text_and_large_numbers_are_refused() {
    let family = Family::CortexA8;
    for text in ["", " ", "0x", "-1", "+8", "8 8", "0xg", "1.5", "é", "0é", "cycles,instructions"] {
        assert_eq!(number(family, text), Err(EventError::Unknown(family)), "{text:?}");
    }
    for text in ["256", "0x100", "99999999999999999999999"] {
        assert_eq!(number(family, text), Err(EventError::OutOfRange(family)), "{text:?}");
    }
    assert_eq!(number(Family::CortexA53, "0x3ff"), Ok(0x3FF));
}

#[test]
fn cores_are_known_by_their_midr() {
    for (midr, family) in [
        (0x410F_D034, Some(Family::CortexA53)),
        (0x410F_D083, Some(Family::Armv8)),
        (0x413F_C082, Some(Family::CortexA8)),
        (0x411F_C153, Some(Family::CortexR4)),
        (0x410F_B767, Some(Family::Arm1176)),
        (0x510F_D034, None),
    ] {
        assert_eq!(Family::from_midr(midr), family);
    }
}
