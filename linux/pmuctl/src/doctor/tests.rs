use pmuboot_abi::block::{self, Mode};
use pmuboot_abi::{Access, Options};
use pmuboot_counters::Model;

use super::diagnosis::diagnose;
use super::facts::{CoreFacts, Facts, ModuleFacts};
use super::routes::UEFI;
use crate::isolate::Failure;
use crate::machine::firmware::{Firmware, Image, Uefi};
use crate::machine::kernel::Kernel;
use crate::machine::perf::Perf;
use crate::machine::tree::Tree;
use crate::probe::{Lent, Level, Probe};

const PI_3: &str = "raspberrypi,3-model-b brcm,bcm2837";
const OMAP3: &str = "ti,omap3-beagle ti,omap3430 ti,omap3";
const AM335X: &str = "ti,am335x-bone-black ti,am33xx";
const A10: &str = "cubietech,a10-cubieboard allwinner,sun4i-a10";
const RK3588: &str = "radxa,rock-5b rockchip,rk3588";

fn healthy() -> Probe {
    Probe {
        access: Level::Full,
        ticking: true,
        enabled: Some(true),
        events_counting: Some(true),
        event_counters: Some(4),
        ..Probe::CLOSED
    }
}

fn machine(compatibles: &str, model: Model, probe: Probe) -> Facts {
    let arm64 = model.is_armv8();
    let compatibles = compatibles.split(' ').map(String::from).collect();
    Facts {
        tree: Some(Tree { compatibles, pmu: Some(true), ..Tree::default() }),
        kernel: Kernel {
            release: "6.1".into(),
            machine: if arm64 { "aarch64" } else { "armv7l" }.into(),
            kvm: arm64,
        },
        cores: vec![CoreFacts { cpu: 0, model, probe: Some(Ok(probe)) }],
        ..Facts::default()
    }
}

fn closed(compatibles: &str) -> Facts {
    machine(compatibles, Model::Armv8, Probe::CLOSED)
}

impl Facts {
    fn with_tree(mut self, change: impl FnOnce(&mut Tree)) -> Self {
        change(self.tree.as_mut().unwrap());
        self
    }

    fn with_psci(self, method: &str) -> Self {
        self.with_tree(|tree| tree.psci = Some(method.into()))
    }

    fn with_driver(self, users: &[&str]) -> Self {
        let users = users.iter().map(|&user| user.into()).collect();
        let user_access = self.kernel.is_64_bit().then_some(false);
        Self { perf: Perf { driver: Some("armv8_pmuv3".into()), blind: false, user_access, users }, ..self }
    }

    fn with_image(self, options: Options, mode: Mode) -> Self {
        let image = Some(Ok(Image { options, mode }));
        Self { firmware: Firmware { board: Some("rpi3".into()), image, ..Firmware::default() }, ..self }
    }

    fn installed(self) -> Self {
        self.with_image(Options::DEFAULT, Mode::PLAIN)
    }

    fn with_uefi(mut self, secure_boot: bool) -> Self {
        self.firmware.uefi = Some(Uefi { variables_mounted: true, secure_boot });
        self
    }

    #[track_caller]
    fn says(&self, cause: &str, remedy: &str) -> &Self {
        let core = diagnose(self).cores.remove(0);
        assert!(core.cause.as_ref().is_some_and(|text| text.contains(cause)), "{core:?}");
        assert!(core.remedy.as_ref().is_some_and(|text| text.contains(remedy)), "{core:?}");
        self
    }

    #[track_caller]
    fn never_says(&self, words: &str) -> &Self {
        let core = diagnose(self).cores.remove(0);
        assert!(
            ![&core.cause, &core.remedy].into_iter().flatten().any(|text| text.contains(words)),
            "{core:?}"
        );
        self
    }

    #[track_caller]
    fn notes(&self, words: &str) -> &Self {
        let notes = diagnose(self).notes;
        assert!(notes.iter().any(|note| note.contains(words)), "{notes:?}");
        self
    }
}

#[test]
fn offline_cores_do_not_spoil_a_healthy_machine_but_unreachable_ones_do() {
    let mut facts = machine(PI_3, Model::CortexA53, healthy());
    facts.cores.push(CoreFacts { cpu: 1, model: Model::Armv8, probe: None });
    let report = diagnose(&facts);
    assert!(report.ok && report.cores[0].cause.is_none() && !report.cores[1].online);

    facts.cores[1].probe = Some(Err(Failure::Unreachable("busy".into())));
    assert!(!diagnose(&facts).ok);
}

#[test]
fn a_closed_pmu_gets_its_own_machines_route() {
    let armv7 = |compatibles| machine(compatibles, Model::Armv7, Probe::CLOSED);
    let acpi = || Facts { tree: None, ..closed("") }.with_uefi(false);
    let try_first = "`sudo pmuboot install`, with `--try` first (it takes --board";
    let at_once = "`sudo pmuboot install` (it takes --board";
    for (facts, how, board) in [
        (closed(PI_3), try_first, "rpi3"),
        (closed("raspberrypi,model-zero-2-w brcm,bcm2837"), try_first, "rpi3"),
        (closed("raspberrypi,400 brcm,bcm2711").with_uefi(false), try_first, "rpi4"),
        (closed("raspberrypi,5-model-b brcm,bcm2712").with_psci("smc"), try_first, "rpi5"),
        (acpi(), try_first, UEFI),
        (closed("linux,dummy-virt").with_psci("smc").with_uefi(false), try_first, UEFI),
        (closed(RK3588).with_psci("smc"), at_once, "armv8-el2"),
        (closed("xlnx,zynqmp").with_psci("smc"), at_once, "armv8-el2"),
        (closed("other").with_tree(|tree| tree.spin_table = true), at_once, "armv8-el2"),
        (armv7(OMAP3), at_once, "omap3"),
        (armv7(AM335X), at_once, "am335x"),
        (armv7("linux,dummy-virt"), "pmuboot image --board", "qemu-a15"),
        (armv7(A10), "pmuboot image --board", "cubieboard"),
    ] {
        facts.says("access is off", &format!("{how} {board}"));
        assert!(pmuboot_boards::find(board).is_some(), "{board}");
    }
    for (facts, why) in [
        (armv7(PI_3), ""),
        (closed("raspberrypi,2-model-b-rev2 brcm,bcm2837"), ""),
        (closed(RK3588).with_psci("hvc"), "hypervisor"),
        (acpi().with_uefi(true), "Secure Boot"),
        (Facts { kernel: Kernel { kvm: false, ..acpi().kernel }, ..acpi() }, "may be a guest"),
    ] {
        facts.says("access is off", "modprobe").says("", why).never_says("--board");
    }
}

#[test]
fn firmware_that_is_there_is_not_recommended_again() {
    let mut facts = closed(RK3588).with_psci("smc");
    facts.firmware.declined = Some("entered at EL1".into());
    facts.says("entered at EL1", "modprobe").never_says("--board");
    facts.firmware = Firmware { installed_in: Some("/boot"), ..Firmware::default() };
    facts.says("/boot has its files", "reboot").never_says("--board");
    closed(PI_3).installed().says("access is off", "access full").never_says("--board");
}

#[test]
fn options_are_blamed_only_if_the_image_has_them_or_does_not_tell() {
    let with = |options| closed(PI_3).with_image(options, Mode::PLAIN);
    let off = Options { access: Access::Off, ..Options::DEFAULT };
    with(off).says(": the image has `--access off`", "access full").never_says("--latch");
    with(Options { lock: true, ..off }).says("`--access off`", "again").never_says("access full");
    with(Options { latch: false, ..Options::DEFAULT }).says("`--latch off`", "again").never_says("--access");

    let mut facts = closed(PI_3).installed();
    facts.says("kexec", "access full").never_says("--access").never_says("--latch");
    facts.cores[0].cpu = 1;
    facts.never_says("kexec");
    facts.firmware.image = None;
    facts.says("Possible causes: the image, which does not tell", "access full");
    facts.firmware.image = Some(Err(block::Error::Checksum));
    facts.says("damaged", "again").never_says("access full");
}

#[test]
fn what_closes_a_core_beside_perfs_driver_is_named_with_a_remedy_that_lasts() {
    let facts = closed(PI_3).installed().with_driver(&[]);
    for cause in ["a perf event", "kernel.perf_user_access", "KVM guest"] {
        facts.says(cause, "initcall_blacklist").says(cause, "install --share");
        machine(PI_3, Model::Armv8, healthy()).installed().with_driver(&[]).notes(cause);
        closed(PI_3).installed().never_says(cause);
        let mut unmarked = closed(PI_3).with_driver(&[]);
        unmarked.perf.blind = true;
        unmarked.says(cause, "initcall_blacklist").never_says("--board");
    }
}

#[test]
fn under_share_perf_is_no_fault_and_its_counters_are_named() {
    let sharing = |probe| {
        machine(PI_3, Model::Armv8, probe)
            .with_image(Options::DEFAULT, Mode::SHARE)
            .with_driver(&["perf (pid 7)"])
    };
    let lent = Lent { cycles: true, cycles_filtered: false, event_counters: vec![1] };
    let facts = sharing(Probe { lent: Some(lent.clone()), events_counting: None, ..healthy() });
    let core = diagnose(facts.notes("perf (pid 7)")).cores.remove(0);
    assert_eq!(core.owner.unwrap(), "the pmuboot monitor; perf holds the cycle counter, event counter 1");
    assert_eq!(core.cause, None);

    let filtered = Probe { lent: Some(Lent { cycles_filtered: true, ..lent }), ticking: false, ..healthy() };
    sharing(filtered).says("perf holds the cycle counter", ":k").never_says("restart");
    sharing(Probe::CLOSED).says("perf_user_access", "perf stat -a").never_says("perf is using");
    sharing(healthy()).notes("TPMCR");
}

#[test]
fn it_says_why_perf_has_no_events_and_what_it_cannot_see() {
    machine(PI_3, Model::Armv8, healthy()).installed().notes("--latch off").notes("install --share");
    machine(AM335X, Model::CortexA8, healthy()).with_tree(|tree| tree.pmu = Some(false)).notes("is disabled");
    let mut facts = machine(RK3588, Model::Armv8, healthy());
    assert!(diagnose(&facts).notes.is_empty());
    facts.firmware.uefi = Some(Uefi::default());
    facts.notes("efivarfs");
}

#[test]
fn no_pmu_is_a_fact_where_registers_fault_and_a_guess_where_the_tree_lists_none() {
    let mut facts = closed("other").installed().with_tree(|tree| tree.pmu = None);
    facts.says("may have no PMU", "pmu=on").never_says("modprobe");
    facts.cores[0].probe = Some(Err(Failure::Fault));
    facts.says("has no PMU", "pmu=on");
}

#[test]
fn still_events_are_put_down_to_the_state_or_the_wire_that_the_board_implies() {
    let on = |board, model| machine(board, model, Probe { events_counting: Some(false), ..healthy() });
    on(OMAP3, Model::CortexA8).says("debug domain is asleep", "overlay (docs/boards/omap3.md)");
    on(AM335X, Model::CortexA8).says("debug domain is asleep", "am335x.md");
    on("brcm,bcm2835", Model::Arm1176).says("Secure state", "--board rpi1");
    on(A10, Model::CortexA8).says("Secure state", "--board cubieboard");
    on("other", Model::CortexA7).with_psci("smc").says("cause: NIDEN is low", "wire");
    on("other", Model::Armv7).says("causes: Linux runs in Secure", "Non-secure");
    on("other", Model::Armv8).says("hypervisor", "HPMN");

    let module = Some(ModuleFacts { dbgauthstatus: Some("0x000000aa".into()), ..ModuleFacts::default() });
    Facts { module, ..on(OMAP3, Model::CortexA8) }.says("although", "JTAG");
    assert!(diagnose(&on(OMAP3, Model::CortexA8)).ok);
}

#[test]
fn a_pmu_with_no_event_counters_is_named_as_such() {
    let probe = Probe { event_counters: Some(0), events_counting: Some(false), ..healthy() };
    machine("other", Model::Armv8, probe).says("no event counter", "HPMN");
}

#[test]
fn stopped_counters_get_a_remedy_that_this_level_allows() {
    let stopped = Probe { ticking: false, enabled: Some(false), ..healthy() };
    let facts = machine(AM335X, Model::CortexA8, stopped.clone());
    facts.says("a program stopped them", "pmuctl restart").never_says("driver");
    facts.with_driver(&[]).says("PMU driver", "overlay");
    let read_only = machine(PI_3, Model::Armv8, Probe { access: Level::Read, ..stopped });
    read_only.says("stopped", "access full`, then `sudo pmuctl access read").never_says("pmuctl restart");
}

#[test]
fn perf_is_the_owner_only_where_its_events_can_be_on_the_pmu() {
    let owner = |model, probe| {
        diagnose(&machine("other", model, probe).with_driver(&["perf (pid 7)"]))
            .cores
            .remove(0)
            .owner
            .unwrap()
    };
    assert_eq!(owner(Model::Armv8, Probe::CLOSED), "perf, in perf (pid 7)");
    assert_eq!(owner(Model::Armv7, healthy()), "perf, in perf (pid 7)");
    assert_eq!(owner(Model::Armv8, healthy()), "firmware or another module");
}
