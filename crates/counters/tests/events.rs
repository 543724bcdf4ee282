//! Events by name and number.

use pmuboot_counters::{Event, Model, Modes, NameError};

fn number(model: Model, text: &str) -> Result<u16, NameError> {
    model.event(text).map(Event::number)
}

#[test]
fn every_row_is_found_by_its_name_in_any_case_and_by_its_number() {
    for model in Model::ALL {
        assert!(model.events().is_sorted_by(|a, b| a.event.number() < b.event.number()));
        for row in model.events() {
            let n = row.event.number();
            let dashed = format!(" {}\r\n", row.name.to_lowercase().replace('_', "-"));
            for text in [row.name.into(), dashed, format!("{n}"), format!("r{n:x}"), format!("0X{n:04X}")] {
                assert_eq!(model.event(&text), Ok(row.event), "{model}: {text}");
            }
            assert_eq!(model.describe(row.event), Some(row));
        }
    }
}

#[test]
fn one_name_gives_each_model_its_own_number() {
    use Model::*;
    for (name, numbers) in [
        ("instructions", [(CortexA53, 0x08), (CortexR4, 0x08), (Arm1176, 0x07)]),
        ("Cycles", [(CortexA7, 0x11), (CortexA8, 0x11), (Arm1176, 0xFF)]),
        ("l2d_cache_refill", [(CortexA53, 0x17), (CortexA15, 0x17), (CortexA8, 0x44)]),
        ("l1i_cache", [(CortexA53, 0x14), (CortexA8, 0x50), (CortexR4, 0x58)]),
        ("branch_misses", [(CortexA15, 0x10), (Armv8, 0x10), (Arm1176, 0x06)]),
    ] {
        for (model, expected) in numbers {
            assert_eq!(number(model, name), Ok(expected), "{name} on {model}");
        }
    }
}

#[test]
fn an_event_that_a_core_lacks_is_unknown() {
    use Model::*;
    for (model, name) in [(CortexA15, "ld_retired"), (CortexR4, "l1d_tlb_refill"), (CortexA53, "inst_spec")] {
        assert_eq!(number(model, name), Err(NameError::Unknown(model)));
    }
}

#[test]
fn bad_text_and_large_numbers_are_refused() {
    let model = Model::CortexA8;
    for text in ["", " ", "0x", "-1", "+8", "8 8", "0xg", "1.5", "é", "0é", "cycles,instructions"] {
        assert_eq!(number(model, text), Err(NameError::Unknown(model)), "{text:?}");
    }
    for text in ["256", "0x100", "99999999999999999999999"] {
        assert_eq!(number(model, text), Err(NameError::OutOfRange(model)), "{text:?}");
    }
    assert_eq!(number(Model::CortexA53, "0x3ff"), Ok(0x3FF));
}

#[test]
fn cores_are_known_by_their_midr() {
    for (midr, model) in [
        (0x410F_D034, Some(Model::CortexA53)),
        (0x410F_D010, Some(Model::Armv8)),
        (0x410F_D421, Some(Model::CortexA78)),
        (0x410F_D801, Some(Model::CortexA520)),
        (0x411F_D401, Some(Model::NeoverseV1)),
        (0x410F_D4F0, Some(Model::NeoverseV2)),
        (0x410F_D841, Some(Model::NeoverseV3)),
        (0x6D0F_D490, Some(Model::NeoverseN2)),
        (0x413F_C082, Some(Model::CortexA8)),
        (0x411F_C153, Some(Model::CortexR4)),
        (0x410F_B767, Some(Model::Arm1176)),
        (0x510F_D034, None),
    ] {
        assert_eq!(Model::from_midr(midr), model);
    }
}

#[test]
fn todays_cores_are_known_by_name_from_midr_and_pmcr() {
    for (midr, pmcr, name) in [
        (0x411F_D040, 0x410A_3000, "Cortex-A35"),
        (0x412F_D050, 0x4145_3000, "Cortex-A55"),
        (0x411F_D070, 0x4101_3000, "Cortex-A57"),
        (0x410F_D083, 0x4102_3000, "Cortex-A72"),
        (0x410F_D092, 0x4104_3000, "Cortex-A73"),
        (0x414F_D0B1, 0x410B_3000, "Cortex-A76"),
        (0x413F_D0C1, 0x410C_3000, "Neoverse N1"),
    ] {
        let model = Model::from_midr(midr).unwrap();
        assert_eq!((model.name(), model.is_armv8(), Model::from_pmcr(pmcr)), (name, true, Some(model)));
        assert_eq!(model.event("CRYPTO_SPEC"), Ok(Event::new(0x77)), "{model}");
    }
}

#[test]
fn a_name_is_the_event_that_this_core_has_for_it() {
    use Model::*;
    for (model, name, number) in [
        (CortexA53, "branches", Some(0x0C)),
        (CortexA55, "branches", Some(0x21)),
        (CortexA57, "branches", None),
        (CortexA72, "branch-instructions", None),
        (CortexA73, "branches", Some(0x0C)),
        (CortexA76, "branches", Some(0x21)),
        (NeoverseN1, "pc_write_retired", None),
        (CortexA76, "stalled-cycles-backend", Some(0x24)),
        (CortexA55, "stall_backend_ld", Some(0xE7)),
        (CortexA73, "ld_dep_stall", None),
        (CortexA35, "ld_dep_stall", Some(0xE7)),
        (CortexA35, "l1i_cache_throttle", None),
        (CortexA9, "instructions", None),
        (Arm1176, "branches", Some(0x0D)),
        (CortexA7, "branches", Some(0x0C)),
        (Armv8, "branches", Some(0x21)),
        (NeoverseV1, "branches", Some(0x21)),
        (NeoverseV1, "pc_write_retired", None),
        (NeoverseV1, "sve_inst_spec", Some(0x8006)),
        (CortexA78, "sve_inst_spec", None),
        (CortexX1, "stall_slot_backend", Some(0x3D)),
        (NeoverseN2, "stall_frontend_flush", None),
        (NeoverseV3, "stall_frontend_flush", Some(0x8162)),
        (CortexA510, "stall_frontend_tlb", Some(0xE2)),
        (CortexA520, "stall_frontend_tlb", Some(0x815C)),
        (CortexA53, "L1-dcache-loads", Some(0x04)),
        (CortexA72, "L1-dcache-loads", Some(0x40)),
        (CortexA73, "l1-dcache-load-misses", Some(0x03)),
        (NeoverseN1, "L1-dcache-load-misses", Some(0x03)),
        (NeoverseN1, "LLC-load-misses", Some(0x37)),
        (CortexA53, "dTLB-load-misses", Some(0x05)),
        (CortexA53, "L1-dcache-stores", None),
    ] {
        assert_eq!(model.event(name), number.map(Event::new).ok_or(NameError::Unknown(model)), "{name}");
    }
}

#[test]
fn events_are_spelled_as_perf_spells_them() {
    let model = Model::CortexA72;
    for (text, modes) in [
        ("r08", Modes::All),
        ("R0x0008", Modes::All),
        ("r8:u", Modes::User),
        (" Instructions:U\r\n", Modes::User),
        ("inst_retired:k", Modes::Kernel),
        ("8:ku", Modes::All),
    ] {
        assert_eq!(model.event(text), Ok(Event::new(8).in_modes(modes)), "{text:?}");
    }
    assert_eq!(number(Model::CortexA53, "r10:u"), Ok(0x10));
    for text in ["cycles:", "cycles:p", "cycles:u:k", "cycles:uu", "sched:sched_switch"] {
        assert_eq!(model.event(text), Err(NameError::Modifier), "{text}");
    }
    for text in ["r", "r0x", "rg", "r-1", ":u", "ré"] {
        assert_eq!(model.event(text), Err(NameError::Unknown(model)), "{text}");
    }
    assert_eq!(model.event("r400"), Err(NameError::OutOfRange(model)));
    assert_eq!(Model::CortexA8.event("cycles:u"), Err(NameError::NoModes(Model::CortexA8)));
}
