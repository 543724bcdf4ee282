//! Counts that would look right and be wrong: of absent events, behind filters, beside other tasks and beside perf.

#[allow(dead_code, reason = "samples.rs uses the rest")]
mod model;

use model::{CYCLES, Core32, Core64, CoreModel, D, DP, E, FZO, LC, NSH, P, U};
use pmuboot_counters::{Access, Counter, Error, Event, Model, Pmu, Sample, Setup, Statistics};

const A53: u32 = 0x410F_D034;
const A55: u32 = 0x412F_D050;
const A72: u32 = 0x410F_D083;
const A73: u32 = 0x410F_D092;
const A76: u32 = 0x414F_D0B1;
const UNNAMED: u32 = 0x410F_DFF0;

fn core(midr: u32) -> Core64 {
    let core = Core64::new(Model::Armv8);
    core.state().midr = Some(midr);
    core
}

/// Whether every count is `cycles`, and the few register accesses that lie inside a sample.
fn is_about(sample: Result<Sample, Error>, cycles: u64) -> bool {
    let about = |count: &u64| (cycles..cycles + 24).contains(count);
    sample.is_ok_and(|sample| about(&sample.cycles) && sample.events().iter().all(about))
}

#[test]
fn an_event_that_pmceid_denies_is_refused() {
    let core = core(UNNAMED);
    core.state().pmceid = [1 << 0x11 | 1 << (32 + 4), 1 << 1 | 1 << (32 + 2)];
    let mut pmu = core.open(&[]);
    for (present, absent) in [(0x11, 0x0C), (0x21, 0x22), (0x4004, 0x4005), (0x4022, 0x4021)] {
        assert_eq!(pmu.select(&[Event::new(absent)]), Err(Error::Unsupported), "{absent:#x}");
        assert_eq!(pmu.select(&[Event::new(present)]), Ok(()), "{present:#x}");
    }
    assert_eq!((pmu.advertises(Event::new(0xC0)), pmu.select(&[Event::new(0xC0)])), (None, Ok(())));
}

#[test]
fn pmceid_is_not_believed_when_empty_nor_read_before_armv8() {
    let core = core(UNNAMED);
    core.state().pmceid = [0; 2];
    assert!(is_about(core.open(&["instructions"]).measure(|| core.run(100)), 100));
    assert_eq!(Core32::new(Model::CortexA7).open(&["branches"]).advertises(Event::new(0x0C)), None);
}

#[test]
fn an_event_wider_than_the_field_is_refused() {
    assert_eq!(core(A72).open(&[]).select(&[Event::new(0x408)]), Err(Error::Unsupported));
    let core = core(UNNAMED);
    core.state().type_bits = 0xFC00_03FF;
    assert_eq!(core.open(&["0x408"]).start().err(), Some(Error::Unsupported));
}

#[test]
fn on_mixed_cores_a_name_counts_the_same_event_or_none() {
    // What is chosen on the first core, and what the second is programmed with.
    for (first, name, second, expected) in [
        (A53, "ld_dep_stall", A53, Ok(0xE7)),
        (A53, "ld_dep_stall", A73, Err(Error::Unsupported)),
        (A73, "pld_utlb_refill", A53, Err(Error::Unsupported)),
        (A53, "branches", A72, Err(Error::Unsupported)),
        (A53, "branches", A73, Ok(0x0C)),
        (A55, "branches", A76, Ok(0x21)),
        (A72, "crypto_spec", A53, Err(Error::Unsupported)),
        (A76, "crypto_spec", A55, Ok(0x77)),
        (A53, "r1ff", A73, Ok(0x1FF)),
    ] {
        let core = core(first);
        core.state().pmceid = [u64::MAX; 2];
        let pmu = core.open(&[name]);
        core.state().midr = Some(second);
        assert_eq!(pmu.measure(|| ()).map(|_| core.state().types[0] & 0xFFFF), expected, "{name}");
    }
}

#[test]
fn a_start_checks_pmceid_of_the_core_that_it_runs_on() {
    let core = core(UNNAMED);
    let pmu = core.open(&["instructions"]);
    core.state().pmceid = [1 << 0x11, 0];
    assert_eq!(pmu.start().err(), Some(Error::Unsupported));
}

#[test]
fn a_thread_that_has_moved_can_take_the_new_cores_names() {
    let core = core(A53);
    let mut pmu = core.open(&[]);
    core.state().midr = Some(A72);
    assert_eq!((pmu.model(), pmu.identify()), (Model::CortexA53, Ok(Model::CortexA72)));
    assert_eq!(pmu.select(&[pmu.model().event("crypto_spec").unwrap()]), Ok(()));
}

#[test]
fn another_makers_core_is_not_named_by_its_pmcr() {
    let core = Core64::new(Model::CortexA53);
    core.state().midr = Some(0x51AF_8014);
    assert_eq!(core.open(&[]).model(), Model::Armv8);
}

fn user_and_kernel<const W: bool>(core: &CoreModel<W>) {
    core.run(1000);
    core.state().in_kernel = true;
    core.run(50_000);
    core.state().in_kernel = false;
}

#[test]
fn user_and_kernel_counts_add_up() {
    fn check<const W: bool>(core: &CoreModel<W>) {
        let pmu = core.open(&["instructions:u", "r08:k", "instructions"]);
        let sample = pmu.measure(|| user_and_kernel(core)).unwrap();
        let &[user, kernel, all] = sample.events() else { panic!("{sample:?}") };
        assert_eq!((user + kernel, kernel), (all, 50_000));
        assert_eq!(core.state().types[..3], [P | 8, U | NSH | 8, NSH | 8]);
        assert_eq!(pmu.event(Counter::at_index(0).unwrap()).ok(), pmu.model().event("r08:u").ok());
    }
    check(&core(A72));
    check(&Core32::new(Model::CortexA7));
}

#[test]
fn a_pmu_without_filters_refuses_modes() {
    let event = Model::CortexA53.event("r08:u").unwrap();
    for model in [Model::CortexA8, Model::CortexR4, Model::Arm1176, Model::Armv7] {
        assert_eq!(Core32::new(model).open(&[]).select(&[event]), Err(Error::Unsupported), "{model}");
    }
}

#[test]
fn a_start_takes_off_a_filter_that_was_left_on() {
    fn check<const W: bool>(core: &CoreModel<W>) {
        for filter in [P, U, P | U | NSH, 0] {
            core.state().types[CYCLES] = filter;
            let pmu = core.open(&[]);
            pmu.status().unwrap();
            assert_eq!(core.state().types[CYCLES], filter);
            assert!(is_about(pmu.measure(|| user_and_kernel(core)), 51_000), "{filter:#x}");
            assert_eq!(core.state().types[CYCLES], NSH);
        }
    }
    check(&core(A76));
    check(&Core32::new(Model::CortexA15));
}

#[test]
fn a_start_clears_what_makes_counters_pause() {
    let core = core(A76);
    for leftover in [DP, FZO] {
        core.state().pmcr |= leftover;
        core.open(&[]).measure(|| ()).unwrap();
        assert_eq!(core.state().pmcr, E | LC);
    }
}

#[test]
fn a_filter_or_pause_that_is_set_during_a_sample_spoils_it() {
    let core = core(A72);
    let pmu = core.open(&["instructions"]);
    for index in [0, CYCLES] {
        assert_eq!(pmu.measure(|| core.state().types[index] |= P), Err(Error::Reset));
    }
    assert_eq!(pmu.measure(|| core.state().pmcr |= FZO), Err(Error::Reset));
}

#[test]
fn a_core_without_aarch32_has_no_divider_whatever_pmcr_says() {
    let core = core(UNNAMED);
    for (has_aarch32, divider) in [(false, 1), (true, 64)] {
        core.state().has_aarch32 = has_aarch32;
        core.state().pmcr = E | D;
        let pmu = core.open(&[]);
        assert_eq!(pmu.status().unwrap().divider, divider);
        assert_eq!(pmu.measure(|| core.run(64_000)).unwrap().cycles / 1000, 64);
    }
    core.state().has_aarch32 = false;
    core.state().privileged = true;
    assert_eq!(core.open(&[]).set_up(Setup { user: Access::Full, divider: true }), Err(Error::Unsupported));
}

#[test]
fn read_access_follows_a_change_of_the_divider() {
    let core = core(A53);
    core.state().pmuserenr = Access::Read.pmuserenr();
    let pmu = core.open(&[]);
    for pmcr in [E | D, E | LC, E | D] {
        core.state().pmcr = pmcr;
        assert_eq!(pmu.measure(|| core.run(64_000)).unwrap().cycles / 1000, 64, "{pmcr:#x}");
    }
}

/// Works for 100,000 cycles, and then leaves the core to another task for `away`.
fn shared_work(core: &Core64, away: u64) {
    core.run(100_000);
    core.state().switch_out(away);
}

#[test]
fn a_sample_says_whether_its_thread_was_switched_out_and_fails_if_that_matters() {
    let core = core(A53);
    let mut pmu = core.open(&[]);
    core.state().place.switches = Some(u32::MAX);
    let sample = pmu.measure(|| shared_work(&core, 900)).unwrap();
    assert_eq!((sample.switches(), sample.disturbed()), (Some(1), true));
    let sample = pmu.measure(|| ()).unwrap();
    assert_eq!((sample.switches(), sample.disturbed()), (Some(0), false));

    let mut measurement = pmu.start().unwrap();
    shared_work(&core, 1200);
    assert_eq!((pmu.stop(&mut measurement), measurement.switches()), (Err(Error::Disturbed), Ok(Some(1))));
    pmu.keep_disturbed(true);
    assert!(is_about(pmu.measure(|| shared_work(&core, 50_000)), 150_000));
}

#[test]
fn a_long_sample_outgrows_a_disturbance_at_its_start() {
    let core = core(A53);
    let pmu = core.open(&[]);
    let mut measurement = pmu.start().unwrap();
    shared_work(&core, 5000);
    assert_eq!(pmu.update(&mut measurement), Err(Error::Disturbed));
    core.run(1_000_000);
    assert_eq!(pmu.stop(&mut measurement).map(|sample| sample.cycles / 1000), Ok(1105));
}

#[test]
fn repeat_prefers_clean_runs_and_never_uses_those_that_stop_would_refuse() {
    // What other tasks take of each run in turn. The last run is rejected.
    for (away, keep, expected) in [
        (&[0, 500, 9000, 9000][..], false, Ok((15, 100_000))),
        (&[0, 500, 9000, 9000], true, Ok((15, 100_000))),
        (&[500, 9000], false, Ok((19, 100_500))),
        (&[9000], true, Ok((19, 109_000))),
        (&[9000], false, Err(Error::Disturbed)),
    ] {
        let core = core(A53);
        let mut run = 0;
        let work = || {
            match away[run % away.len()] {
                0 => core.run(100_000),
                away => shared_work(&core, away),
            }
            core.state().place.moves += u64::from(run == 20);
            run += 1;
        };
        let mut pmu = core.open(&["instructions"]);
        pmu.keep_disturbed(keep);
        let found = pmu.repeat(20, &mut [0; 40], work).map(|summary| {
            let cycles = summary.cycles.min;
            let steady = Statistics { min: cycles, median: cycles, p99: cycles, max: cycles };
            assert_eq!((summary.cycles, summary.events()), (steady, &[steady][..]));
            assert_eq!((summary.accepted, summary.rejected), (19, 1));
            (summary.disturbed(), cycles)
        });
        assert_eq!(found, expected, "{away:?}");
    }
}

/// A core under a sharing monitor at each access level, and a PMU that reads `events` event counters.
fn on_shared_cores(events: usize, check: impl Fn(&Core64, &Pmu<&Core64>)) {
    for access in [Access::Full, Access::Read] {
        println!("{access:?}");
        let core = core(A72);
        core.state().lend(0);
        core.state().types[0] = 0x08;
        core.state().pmuserenr = access.pmuserenr();
        // High enough for the clock to rule out a power-down.
        core.state().counts[CYCLES] = 1 << 40;
        core.state().has_clock = true;
        let mut pmu = core.open(&[]);
        pmu.watch(events).unwrap();
        check(&core, &pmu);
    }
}

fn brief_loan(core: &Core64, counters: u32) {
    core.state().lend(counters);
    core.run(500);
    core.state().lend(0);
}

#[test]
fn a_loan_at_any_time_in_a_sample_rejects_it_and_says_why() {
    for counters in [1, 1 << CYCLES] {
        on_shared_cores(1, |core, pmu| {
            let mut measurement = pmu.start().unwrap();
            brief_loan(core, counters);
            assert_eq!((pmu.stop(&mut measurement), measurement.lent()), (Err(Error::Contended), true));
            assert_eq!(pmu.measure(|| core.state().lend(counters)), Err(Error::Contended));
            assert_eq!((pmu.restart(&mut measurement), measurement.lent()), (Err(Error::Contended), true));
            core.state().lend(0);
            assert!(is_about(pmu.measure(|| core.run(100)), 100));
        });
    }
}

#[test]
fn a_later_sample_does_not_hide_a_loan_from_an_earlier_one() {
    on_shared_cores(1, |core, pmu| {
        let outer = pmu.measure(|| {
            brief_loan(core, 1);
            assert!(is_about(pmu.measure(|| core.run(100)), 100));
        });
        assert_eq!(outer, Err(Error::Contended));
    });
}

#[test]
fn cycles_alone_are_good_while_event_counters_are_lent() {
    on_shared_cores(0, |core, pmu| {
        assert!(is_about(pmu.measure(|| brief_loan(core, 1)), 500));
        core.state().lend(1);
        assert!(is_about(pmu.measure(|| core.run(100)), 100));
        assert_eq!(pmu.measure(|| brief_loan(core, 1 << CYCLES)), Err(Error::Contended));
    });
}

#[test]
fn a_lent_counter_has_no_count() {
    on_shared_cores(0, |core, pmu| {
        core.state().lend(0b10);
        let count = |index| pmu.count(Counter::at_index(index).unwrap()).map(drop);
        assert_eq!((count(0), count(1)), (Ok(()), Err(Error::Contended)));
    });
}

#[test]
fn a_sharing_monitors_own_instructions_are_not_counted() {
    let core = core(A72);
    core.state().lend(0);
    core.open(&["instructions"]).measure(|| ()).unwrap();
    let types = core.state().types;
    assert_eq!((types[0], types[CYCLES]), (0x08, 0));
}
