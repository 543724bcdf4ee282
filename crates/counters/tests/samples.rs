//! What goes wrong for people who count cycles, on a model of each core's registers.

#[allow(dead_code, reason = "wrong_numbers.rs uses the rest")]
mod model;

use model::{CYCLES, Core32, Core64, CoreModel, D, E, LC, LP, MODELS, PmuModel, U};
use pmuboot_counters::hardware::{Hardware, Register};
use pmuboot_counters::{Access, Counter, Error, Event, Model, Pmu, Sample, Setup, Statistics};

const LAP: u64 = 1 << 32;
/// More than the register accesses that lie inside a sample.
const OVERHEAD: u64 = 24;

/// Runs a block on a fresh model of every model, in each width that it has.
macro_rules! on_every_core {
    (|$core:ident| $body:block) => {{
        for model in MODELS {
            println!("{model}, AArch32");
            let $core = &Core32::new(model);
            $body
            if model.is_armv8() {
                println!("{model}, AArch64");
                let $core = &Core64::new(model);
                $body
            }
        }
    }};
}

#[track_caller]
fn assert_counts(sample: Result<Sample, Error>, cycles: u64) {
    let sample = sample.unwrap();
    for count in sample.events().iter().chain([&sample.cycles]) {
        assert!((cycles..cycles + OVERHEAD).contains(count), "{sample:?}, not {cycles}");
    }
}

/// A sample during which `accident` happens, with some work on either side.
fn spoiled<const W: bool>(
    core: &CoreModel<W>,
    accident: impl FnOnce(&mut PmuModel),
) -> Result<Sample, Error> {
    core.open(&["instructions"]).measure(|| {
        core.run(500);
        accident(&mut core.state());
        core.run(500);
    })
}

fn read_only<const W: bool>(core: &CoreModel<W>) -> Pmu<&CoreModel<W>> {
    core.state().pmuserenr = Access::Read.pmuserenr();
    core.state().types[0] = 0x08;
    let mut pmu = core.open(&[]);
    pmu.watch(1).unwrap();
    pmu
}

fn counter(index: usize) -> Counter {
    Counter::at_index(index).unwrap()
}

#[test]
fn every_core_counts_cycles_and_events_in_its_own_registers() {
    on_every_core!(|core| {
        let pmu = core.open(&["instructions", "cycles"]);
        let sample = pmu.measure(|| core.run(12345));
        assert_counts(sample, 12345);
        assert_eq!((sample.unwrap().events().len(), sample.unwrap().core), (2, Some(0)));
        assert_eq!(pmu.event(counter(0)), Ok(pmu.model().event("inst_retired").unwrap()));
    });
}

#[test]
fn user_mode_learns_the_model_from_pmcr() {
    for model in MODELS.into_iter().filter(|&model| model != Model::Armv8) {
        assert_eq!(Core32::new(model).open(&[]).model(), model);
    }
}

#[test]
fn no_access_and_no_pmu_are_errors_and_not_faults() {
    on_every_core!(|core| {
        core.state().pmuserenr = 0;
        assert_eq!(Pmu::with(core).err(), Some(Error::NoAccess));
    });
    let core = Core64::new(Model::CortexA53);
    core.state().has_pmu = false;
    assert_eq!(Pmu::with(&core).err(), Some(Error::NoPmu));
}

#[test]
#[should_panic(expected = "undefined instruction")]
fn an_armv7_register_faults_on_an_arm11() {
    (&Core32::new(Model::Arm1176)).read(Register::Pmuserenr);
}

#[test]
fn access_that_is_withdrawn_gives_errors() {
    let core = Core64::new(Model::CortexA53);
    let pmu = core.open(&["instructions"]);
    assert_eq!(pmu.measure(|| core.state().pmuserenr = 0), Err(Error::NoAccess));
    assert_eq!(pmu.start().err(), Some(Error::NoAccess));
    assert_eq!(pmu.cycles(), Err(Error::NoAccess));
    assert_eq!(pmu.count(counter(0)), Err(Error::NoAccess));
    assert_eq!(pmu.status(), Err(Error::NoAccess));
    assert_eq!(pmu.advertises(Event::new(0x11)), None);
    core.state().pmuserenr = Access::Read.pmuserenr();
    assert_eq!(pmu.start().err(), Some(Error::ReadOnly));
}

#[test]
fn read_access_measures_what_others_programmed() {
    fn check<const W: bool>(core: &CoreModel<W>) {
        let mut pmu = read_only(core);
        assert_counts(pmu.measure(|| core.run(777)), 777);
        assert_eq!(pmu.select(&[Event::new(8)]), Err(Error::ReadOnly));
        assert_eq!(pmu.event(counter(0)), Err(Error::ReadOnly));
        let status = pmu.status().unwrap();
        assert_eq!((status.access, status.enabled, status.ticking), (Access::Read, None, true));
    }
    check(&Core64::new(Model::CortexA53));
    check(&Core32::new(Model::CortexA53));
}

#[test]
fn stopped_counters_are_restarted_but_not_by_a_look_at_the_status() {
    on_every_core!(|core| {
        core.state().pmcr &= !E;
        core.state().enabled = 0;
        let pmu = core.open(&["instructions"]);
        let status = pmu.status().unwrap();
        assert_eq!((status.enabled, status.ticking), (Some(false), false));
        assert_counts(pmu.measure(|| core.run(900)), 900);
    });
}

#[test]
fn counters_that_stop_during_a_sample_give_stopped() {
    on_every_core!(|core| {
        assert_eq!(spoiled(core, |state| state.pmcr &= !E), Err(Error::Stopped));
    });
    let core = Core64::new(Model::CortexA53);
    assert_eq!(spoiled(&core, |state| state.enabled &= !1), Err(Error::Stopped));
}

#[test]
fn read_access_sees_that_counters_are_stopped() {
    let core = Core64::new(Model::CortexA53);
    core.state().pmcr &= !E;
    let pmu = read_only(&core);
    assert_eq!(pmu.measure(|| core.run(100)), Err(Error::Stopped));
    core.state().pmcr |= E;
    assert_counts(pmu.measure(|| core.run(100)), 100);
    assert_eq!(pmu.measure(|| core.state().pmcr &= !E), Err(Error::Stopped));
}

#[test]
fn a_wrap_at_any_point_of_a_sample_gives_the_right_count() {
    for (has_clock, below) in [false, true].into_iter().flat_map(|clock| (1..=0x200).map(move |n| (clock, n)))
    {
        on_every_core!(|core| {
            core.state().has_clock = has_clock;
            core.state().counts = [LAP - below; 32];
            assert_counts(core.open(&["instructions"]).measure(|| core.run(0x100)), 0x100);
        });
    }
}

#[test]
fn a_zeroed_counter_gives_reset() {
    for index in [0, CYCLES] {
        on_every_core!(|core| {
            core.state().has_clock = true;
            core.state().counts = [0x4000_0000; 32];
            assert_eq!(spoiled(core, |state| state.counts[index] = 0), Err(Error::Reset));
        });
    }
}

#[test]
fn flags_tell_a_reset_from_a_wrap_even_just_below_the_top() {
    for model in [Model::CortexA15, Model::CortexR4, Model::Arm1176] {
        let core = Core32::new(model);
        core.state().counts = [LAP - 2000; 32];
        assert_eq!(spoiled(&core, |state| state.counts[CYCLES] = 0), Err(Error::Reset));
    }
}

#[test]
fn without_flags_or_a_clock_a_reset_passes_for_a_wrap() {
    let core = Core32::new(Model::CortexA8);
    core.state().counts[CYCLES] = LAP / 2;
    assert!(core.open(&[]).measure(|| core.state().counts[CYCLES] = 0).unwrap().cycles > LAP / 4);
}

#[test]
fn a_power_down_gives_reset_even_once_the_counters_have_passed_their_start() {
    fn check<const W: bool>(core: &CoreModel<W>, pmu: Pmu<&CoreModel<W>>) {
        let sample = pmu.measure(|| {
            core.state().power_down();
            core.run(1_000_000);
        });
        assert_eq!(sample, Err(Error::Reset));
        assert_counts(pmu.measure(|| core.run(100)), 100);
    }
    for has_clock in [false, true] {
        on_every_core!(|core| {
            core.state().has_clock = has_clock;
            let model = core.state().model;
            if !matches!(model, Model::CortexR4 | Model::Arm1176) {
                check(core, core.open(&["instructions"]));
            }
            if model.is_armv8() {
                check(core, read_only(core));
            }
        });
    }
}

#[test]
fn a_later_sample_does_not_hide_a_power_down_from_an_earlier_one() {
    let core = Core64::new(Model::CortexA53);
    let pmu = core.open(&[]);
    let outer = pmu.measure(|| {
        assert_counts(pmu.measure(|| core.run(100)), 100);
        core.state().power_down();
        assert_counts(pmu.measure(|| core.run(1_000_000)), 1_000_000);
    });
    assert_eq!(outer, Err(Error::Reset));
}

#[test]
fn samples_nest() {
    on_every_core!(|core| {
        let pmu = core.open(&["instructions"]);
        let outer = pmu.measure(|| assert_counts(pmu.measure(|| core.run(5000)), 5000)).unwrap();
        assert!((5000..5200).contains(&outer.cycles));
    });
}

#[test]
fn a_nested_sample_of_another_event_spoils_the_outer_one_even_if_a_later_one_undoes_it() {
    on_every_core!(|core| {
        let [outer, other, same] =
            ["instructions", "cycles", "instructions"].map(|event| core.open(&[event]));
        let phase = |pmu: &Pmu<_>| assert_counts(pmu.measure(|| core.run(5000)), 5000);
        assert_eq!(outer.measure(|| [&other, &same].into_iter().for_each(phase)), Err(Error::Reset));

        // What leaves its own counters alone is harmless.
        let more = core.open(&["instructions", "cycles"]);
        assert!(outer.measure(|| [&more, &same].into_iter().for_each(phase)).unwrap().events()[0] > 10_000);
        assert!(core.open(&[]).measure(|| [&other, &same].into_iter().for_each(phase)).is_ok());
    });
}

#[test]
fn a_nested_sample_that_restarts_counters_or_clears_a_filter_hides_nothing_from_the_outer_one() {
    let core = Core64::new(Model::CortexA53);
    let pmu = core.open(&["instructions"]);
    let accidents: [fn(&mut PmuModel); 3] =
        [|state| state.pmcr &= !E, |state| state.enabled &= !1, |state| state.types[CYCLES] |= U];
    for accident in accidents {
        let outer = pmu.measure(|| {
            accident(&mut core.state());
            core.run(5000);
            assert_counts(pmu.measure(|| core.run(100)), 100);
        });
        assert_eq!(outer, Err(Error::Reset));
    }
}

#[test]
fn a_changed_event_or_divider_gives_reset() {
    on_every_core!(|core| {
        assert_eq!(spoiled(core, |state| state.types[0] = 0x04), Err(Error::Reset));
        assert_eq!(spoiled(core, |state| state.pmcr = E | D), Err(Error::Reset));
    });
}

#[test]
fn a_lapped_counter_gives_the_right_total_or_overflowed() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..200 {
        on_every_core!(|core| {
            let cycles = random.u64(..5 * LAP);
            core.state().has_clock = true;
            core.state().counts = std::array::from_fn(|_| random.u32(..).into());
            if random.bool() && core.state().model == Model::Armv8 {
                core.state().pmcr |= LP;
            }
            match core.open(&["instructions"]).measure(|| core.run(cycles)) {
                Err(Error::Overflowed) => assert!(cycles > LAP / 20),
                sample => assert_counts(sample, cycles),
            }
        });
    }
}

#[test]
fn with_no_clock_a_flag_shows_a_whole_lap() {
    let core = Core32::new(Model::CortexR4);
    assert_eq!(core.open(&[]).measure(|| core.run(LAP + 5)), Err(Error::Overflowed));
}

#[test]
fn a_stated_frequency_lets_the_clock_count_a_lap() {
    let core = Core32::new(Model::CortexA15);
    core.state().has_clock = true;
    let mut pmu = core.open(&[]);
    assert_eq!(pmu.measure(|| core.run(LAP + 5)), Err(Error::Overflowed));
    pmu.set_max_hz(1_000_000_000);
    assert_counts(pmu.measure(|| core.run(LAP + 5)), LAP + 5);
}

#[test]
fn a_lap_is_not_missed_because_another_reader_took_its_flag() {
    on_every_core!(|core| {
        core.state().has_clock = true;
        let lap = |state: &mut PmuModel| {
            state.run(LAP);
            state.flags = 0;
        };
        assert_eq!(spoiled(core, lap), Err(Error::Overflowed));
    });
}

#[test]
fn cycles_alone_need_no_updates_in_aarch64() {
    let core = Core64::new(Model::CortexA53);
    assert_counts(core.open(&[]).measure(|| core.run(100 * LAP)), 100 * LAP);
}

#[test]
fn updates_extend_a_sample_and_lose_no_count() {
    on_every_core!(|core| {
        core.state().has_clock = true;
        let pmu = core.open(&["instructions"]);
        let mut measurement = pmu.start().unwrap();
        let began = core.state().time;
        while core.state().time < 3 * LAP {
            core.run(100_000_000);
            pmu.update(&mut measurement).unwrap();
        }
        let elapsed = core.state().time - began;
        assert_counts(pmu.stop(&mut measurement), elapsed);
    });
}

#[test]
fn a_failed_update_spoils_the_rest_of_the_sample() {
    let core = Core64::new(Model::CortexA53);
    let pmu = core.open(&[]);
    let mut measurement = pmu.start().unwrap();
    core.state().pmcr &= !E;
    assert_eq!(pmu.update(&mut measurement), Err(Error::Stopped));
    core.state().pmcr |= E;
    assert_eq!(pmu.stop(&mut measurement), Err(Error::Stopped));
}

#[test]
fn the_divider_is_scaled_out() {
    on_every_core!(|core| {
        core.state().pmcr = E | D;
        let check = |pmu: Pmu<_>| {
            assert_eq!(pmu.status().unwrap().divider, 64);
            let sample = pmu.measure(|| core.run(64_000)).unwrap();
            assert!([64_000, 64_064].contains(&sample.cycles), "{sample:?}");
            assert!(pmu.measure(|| ()).unwrap().cycles <= 64);
        };
        check(core.open(&["instructions"]));
        if core.state().model.is_armv8() {
            check(read_only(core));
        }
    });
}

#[test]
fn the_divider_bit_means_nothing_beside_lc() {
    let core = Core64::new(Model::CortexA53);
    core.state().pmcr = E | D | LC;
    assert_counts(core.open(&[]).measure(|| core.run(6400)), 6400);
}

#[test]
fn a_move_to_another_core_or_away_and_back_gives_migrated() {
    let core = Core64::new(Model::CortexA53);
    assert_eq!(spoiled(&core, |state| state.place.core = Some(1)), Err(Error::Migrated));
    assert_eq!(spoiled(&core, |state| state.place.moves += 2), Err(Error::Migrated));
    let to_a_closed_core = |state: &mut PmuModel| (state.place.core, state.pmuserenr) = (Some(2), 0);
    assert_eq!(spoiled(&core, to_a_closed_core), Err(Error::Migrated));
}

/// Counters 0 and 2 stand still at different values, and a handler leaves counter 2 selected.
fn interrupted_core() -> Core32 {
    let core = Core32::new(Model::CortexR4);
    let mut random = fastrand::Rng::with_seed(12);
    core.state().counts[..3].copy_from_slice(&[100, 0, 300]);
    core.state().interrupt = Some(Box::new(move |state| {
        if random.u8(..20) == 0 {
            state.select(2);
        }
    }));
    core
}

#[test]
fn a_handler_that_selects_another_counter_cannot_spoil_a_read() {
    let core = interrupted_core();
    let mut pmu = core.open(&[]);
    pmu.watch(3).unwrap();
    for _ in 0..1000 {
        assert_eq!(pmu.count(counter(0)), Ok(100));
        assert_eq!(pmu.measure(|| ()).unwrap().events(), [0; 3]);
    }
    let plain_read = |_| {
        (&core).write(Register::Pmselr, 0);
        (&core).barrier();
        (&core).read(Register::Pmxevcntr)
    };
    assert!((0..1000).map(plain_read).any(|count| count == 300));
}

#[test]
fn a_read_in_a_handler_leaves_the_selection_alone() {
    let core = Core32::new(Model::CortexA8);
    core.state().select(3);
    core.open(&[]).count(counter(1)).unwrap();
    assert_eq!(core.state().pmselr, 3);
}

#[test]
fn a_handler_that_never_lets_up_gives_an_error_and_not_a_hang() {
    let core = Core32::new(Model::CortexA8);
    core.state().interrupt = Some(Box::new(|state| state.select(2)));
    assert_eq!(core.open(&[]).count(counter(0)), Err(Error::Contended));
}

#[test]
fn a_foreign_selection_is_no_power_down_if_the_clock_rules_one_out() {
    let core = Core32::new(Model::CortexA15);
    core.state().has_clock = true;
    core.state().counts[CYCLES] = LAP / 2;
    assert_counts(spoiled(&core, |state| state.select(0)), 1000);
}

#[test]
fn with_no_event_counters_cycles_still_count() {
    let core = Core64::new(Model::CortexA53);
    core.state().counters = 0;
    let mut pmu = core.open(&[]);
    assert_eq!(pmu.select(&[Event::new(8)]), Err(Error::NoCounters));
    assert_eq!(pmu.count(counter(0)), Err(Error::NoCounters));
    assert_eq!(pmu.repeat(4, &mut [0; 4], || core.run(50)).unwrap().cycles.median, 50);
}

#[test]
fn counters_that_do_not_exist_are_refused() {
    let core = Core32::new(Model::CortexR4);
    let mut pmu = core.open(&[]);
    assert_eq!(pmu.count(counter(4)), Err(Error::NoSuchCounter));
    assert_eq!(pmu.select(&[Event::new(8); 4]), Err(Error::NoSuchCounter));
    assert_eq!(Counter::at_index(1 << 31), None);
    core.state().counters = 20;
    assert_eq!(pmu.select(&[Event::new(8); 9]), Err(Error::NoSuchCounter));
}

#[test]
fn an_event_number_that_does_not_fit_is_refused() {
    assert_eq!(Core32::new(Model::CortexR4).open(&[]).select(&[Event::new(0x108)]), Err(Error::Unsupported));
}

#[test]
fn one_privileged_call_opens_a_pmu_in_any_state_even_under_the_latch() {
    for divider in [false, true] {
        on_every_core!(|core| {
            {
                let state = &mut *core.state();
                (state.privileged, state.latched, state.pmuserenr) = (true, true, 0);
                (state.pmcr, state.enabled, state.interrupts) = (if divider { 0 } else { D }, 0, 7);
                state.types[CYCLES] = 0xC000_0000;
            }
            Pmu::with(core).unwrap().set_up(Setup { user: Access::Full, divider }).unwrap();
            core.state().privileged = false;
            let status = core.open(&[]).status().unwrap();
            assert_eq!((status.enabled, status.divider), (Some(true), if divider { 64 } else { 1 }));
            let state = core.state();
            assert_eq!(state.interrupts, 0);
            assert!(!state.model.is_armv8() || state.types[CYCLES] >> 30 == 0);
        });
    }
}

#[test]
fn only_armv8_has_read_access_and_only_privileged_code_sets_it() {
    on_every_core!(|core| {
        let setup = Setup { user: Access::Read, divider: false };
        assert_eq!(core.open(&[]).set_up(setup), Err(Error::NoAccess));
        core.state().privileged = true;
        let pmu = core.open(&[]);
        let expected = if pmu.model().is_armv8() { (Ok(()), 0xC) } else { (Err(Error::Unsupported), 0xF) };
        assert_eq!((pmu.set_up(setup), core.state().pmuserenr), expected);
        pmu.set_up(Setup { user: Access::Off, divider: false }).unwrap();
        assert_eq!(core.state().pmuserenr, 0);
    });
}

#[test]
fn repeat_subtracts_the_overhead_and_leaves_out_spoiled_runs() {
    on_every_core!(|core| {
        let mut run = 0;
        let work = || {
            core.run(1000 + run);
            if run > 200 {
                core.state().place.moves += 1;
            }
            run += 1;
        };
        let summary = core.open(&["instructions"]).repeat(210, &mut [0; 420], work).unwrap();
        let expected = Statistics { min: 1001, median: 1100, p99: 1198, max: 1200 };
        assert_eq!((summary.cycles, summary.events()), (expected, &[expected][..]));
        assert_eq!((summary.accepted, summary.rejected, summary.rejection), (200, 10, Some(Error::Migrated)));
        assert!(summary.overhead.cycles > 0);
    });
}

#[test]
fn repeat_says_why_it_has_nothing_to_report() {
    let core = Core64::new(Model::CortexA53);
    let pmu = core.open(&["instructions"]);
    assert_eq!(pmu.repeat(0, &mut [0; 8], || ()), Err(Error::NoRoom));
    assert_eq!(pmu.repeat(5, &mut [0; 9], || ()), Err(Error::NoRoom));
    assert_eq!(pmu.repeat(usize::MAX, &mut [0; 9], || ()), Err(Error::NoRoom));
    assert_eq!(pmu.repeat(5, &mut [0; 10], || core.state().power_down()), Err(Error::Reset));
}

#[test]
fn percentiles_are_by_nearest_rank() {
    assert_eq!(Statistics::of(&mut []), None);
    for count in 1..=300_u64 {
        let mut values: Vec<_> = (1..=count).collect();
        fastrand::Rng::with_seed(count).shuffle(&mut values);
        let expected =
            Statistics { min: 1, median: count.div_ceil(2), p99: (99 * count).div_ceil(100), max: count };
        assert_eq!(Statistics::of(&mut values), Some(expected));
        assert!(values.is_sorted());
    }
}
