use pmuboot_abi::block::{self, Mode};
use pmuboot_abi::{Access, Options};
use pmuboot_counters::Model;
use pmuboot_install::{Choice, Instead, Refusal, Route, Stale};
use pmuboot_system::System;
use pmuboot_system::firmware::{Boot, Image, Uefi};
use pmuboot_system::kernel::Kernel;
use pmuboot_system::tree::Tree;

use super::diagnosis::diagnose;
use super::facts::{CoreFacts, Facts, ModuleFacts};
use super::text;
use crate::confinement::Confinement;
use crate::isolate::Failure;
use crate::perf_driver::Perf;
use crate::probe::{Lent, Probe, UserAccess};
use crate::refusal;
use crate::run::readiness::Readiness;

const PI_3: &str = "raspberrypi,3-model-b brcm,bcm2837";
const OMAP3: &str = "ti,omap3-beagle ti,omap3430 ti,omap3";
const AM335X: &str = "ti,am335x-bone-black ti,am33xx";
const A10: &str = "cubietech,a10-cubieboard allwinner,sun4i-a10";
const RK3588: &str = "radxa,rock-5b rockchip,rk3588";

fn healthy() -> Probe {
    Probe {
        access: UserAccess::Full,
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
    let tree = Some(Tree { compatibles, pmu: Some(true), ..Tree::default() });
    let machine = if arm64 { "aarch64" } else { "armv7l" }.into();
    Facts {
        system: System {
            tree,
            kernel: Kernel { release: "6.1".into(), machine, kvm: arm64 },
            ..System::default()
        },
        route: Some(installs("rpi3", true)),
        sharing_route: Some(installs("rpi3", true)),
        cores: vec![CoreFacts { cpu: 0, model, probe: Some(Ok(probe)) }],
        ..Facts::default()
    }
}

fn installs(board: &str, can_try: bool) -> Route {
    let (board, cost) = (pmuboot_boards::find(board).unwrap(), Some("perf is gone".into()));
    Route::Install(Choice { board, folder: "/boot".into(), why: String::new(), can_try, cost })
}

fn closed(compatibles: &str) -> Facts {
    machine(compatibles, Model::Armv8, Probe::CLOSED)
}

impl Facts {
    fn with_tree(mut self, change: impl FnOnce(&mut Tree)) -> Self {
        change(self.system.tree.as_mut().unwrap());
        self
    }

    fn with_psci(self, method: &str) -> Self {
        self.with_tree(|tree| tree.psci = Some(method.into()))
    }

    fn with_driver(self, users: &[&str]) -> Self {
        let users = users.iter().map(|&user| user.into()).collect();
        let user_access = self.system.kernel.is_64_bit().then_some(false);
        Self { perf: Perf { driver: Some("armv8_pmuv3".into()), blind: false, user_access, users }, ..self }
    }

    fn with_image(mut self, options: Options, mode: Mode) -> Self {
        let image = Some(Ok(Image { options, mode }));
        self.system.firmware = Boot { board: Some("rpi3".into()), image, ..Boot::default() };
        self
    }

    fn installed(self) -> Self {
        self.with_image(Options::DEFAULT, Mode::PLAIN)
    }

    fn text(&self) -> String {
        let mut text = Vec::new();
        text::print(&mut text, &diagnose(self)).unwrap();
        String::from_utf8(text).unwrap()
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
fn a_closed_pmu_gets_the_route_that_install_would_take() {
    let by = |route| Facts { route: Some(route), ..closed(RK3588) };
    let refused = |instead| Route::Refused(Refusal { cause: "Secure Boot is on".into(), instead });
    by(installs("uefi", true)).says(
        "access is off",
        "--board uefi by itself, and reboot. Add `--try` to have it for one boot. After that, perf",
    );
    by(installs("armv8-el2", false))
        .says("access is off", "--board armv8-el2 by itself, and reboot. After that, perf");
    by(refused(Instead::Image(pmuboot_boards::find("cubieboard").unwrap())))
        .says("", "image --board cubieboard");
    by(refused(Instead::Share)).says("", "install --share");
    by(refused(Instead::Run)).says("", "modprobe").says("", "Secure Boot").never_says("--board");
    by(Route::NeedsRoot).says("", "`sudo pmuctl doctor` can tell").never_says("--board");
}

#[test]
fn on_a_stock_kernel_what_works_now_comes_first() {
    let serves = Readiness { perf_counts: true, ..Readiness::default() };
    let facts = Facts { run: Some(serves), ..closed(PI_3) };
    assert!(facts.says("", "use `pmuctl run`").text().starts_with("`pmuctl run PROGRAM` works now"));
    assert!(facts.text().contains("\nYou can count now.") && !facts.text().contains("module"));
    assert_eq!((diagnose(&facts).ok, diagnose(&facts).source), (false, Some("perf")));

    let refusal = Some(refusal::Refusal::new("it is paranoid", "use sudo"));
    let facts = Facts { run: Some(Readiness { refusal, ..Readiness::default() }), ..closed(PI_3) };
    assert!(
        facts
            .never_says("pmuctl run")
            .text()
            .contains("the library do not work yet: it is paranoid\n  remedy: use sudo")
    );
    assert!(facts.text().ends_with("Start with the first remedy above.\n"));
    assert_eq!(diagnose(&facts).source, None);
    assert_eq!(diagnose(&machine(PI_3, Model::Armv8, healthy())).source, Some("registers"));
}

#[test]
fn counts_that_will_be_wrong_are_not_ok() {
    let filtered = Probe { leftovers: vec!["a filter".into()], ..healthy() };
    for probe in [filtered, Probe { events_counting: Some(false), ..healthy() }] {
        let facts = machine(PI_3, Model::Armv8, probe);
        assert!(!diagnose(&facts).ok && facts.text().ends_with("Some counts will be wrong: see above.\n"));
    }
}

#[test]
fn no_firmware_is_blamed_in_a_container_or_an_emulator() {
    for (confinement, cause, remedy) in [
        (Confinement::Container, "container", "on the host"),
        (Confinement::Emulator, "qemu-user", "pmuboot exec"),
    ] {
        Facts { confinement: Some(confinement), ..closed(PI_3) }.says(cause, remedy).never_says("install");
    }
}

#[test]
fn a_stale_copy_of_the_kernel_is_named() {
    let stale = vec![Stale { copy: "/boot/copy".into(), source: "/boot/vmlinuz".into() }];
    Facts { stale, ..machine(PI_3, Model::Armv8, healthy()) }
        .notes("/boot/copy")
        .notes("sudo pmuboot install");
}

#[test]
fn firmware_that_is_there_is_not_recommended_again() {
    let mut facts = closed(RK3588).with_psci("smc");
    facts.system.firmware.declined = Some("entered at EL1".into());
    facts.says("entered at EL1", "modprobe").never_says("--board");
    facts.system.firmware = Boot { installed_in: Some("/boot"), ..Boot::default() };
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
    facts.system.firmware.image = None;
    facts.says("Possible causes: the image, which does not tell", "access full");
    facts.system.firmware.image = Some(Err(block::Error::Checksum));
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
    sharing(filtered).says("perf holds the cycle counter", "end").never_says("restart");
    sharing(Probe::CLOSED).says("perf_user_access", "perf stat -a").never_says("perf is using");
    sharing(healthy()).notes("TPMCR");
}

#[test]
fn it_says_why_perf_has_no_events_and_what_it_cannot_see() {
    machine(PI_3, Model::Armv8, healthy()).installed().notes("--latch off").notes("install --share");
    machine(AM335X, Model::CortexA8, healthy()).with_tree(|tree| tree.pmu = Some(false)).notes("is disabled");
    let mut facts = machine(RK3588, Model::Armv8, healthy());
    assert!(diagnose(&facts).notes.is_empty());
    facts.system.firmware.uefi = Some(Uefi::default());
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
fn a_guest_with_no_pmu_is_sent_to_the_emulator_and_not_to_an_install() {
    let mut facts = closed("linux,dummy-virt").with_tree(|tree| tree.pmu = None);
    facts.system.is_virtual = Some(true);
    for tree in [facts.system.tree.clone(), None] {
        facts.system.tree = tree;
        facts.says("no PMU", "pmuboot exec").never_says("install").never_says("modprobe");
    }
    // Under ACPI, only root can tell a guest.
    facts.system.is_virtual = None;
    facts.says("no PMU", "pmuboot exec").says("", "on a board");
    facts.with_driver(&[]).never_says("no PMU");
}

#[test]
fn a_trial_says_how_it_comes_to_last() {
    machine(PI_3, Model::Armv8, healthy()).with_image(Options::DEFAULT, Mode::ONCE).notes("is a trial");
}

#[test]
fn still_events_are_put_down_to_the_state_or_the_wire_that_the_board_implies() {
    let on = |board, model| machine(board, model, Probe { events_counting: Some(false), ..healthy() });
    for board in [OMAP3, AM335X] {
        on(board, Model::CortexA8).says("debug clock", "sudo pmuboot install");
        machine(board, Model::CortexA8, Probe { ticking: false, ..healthy() })
            .says("debug clock", "sudo pmuboot install");
    }
    on("brcm,bcm2835", Model::Arm1176).says("Secure state", "pmuboot install");
    on(A10, Model::CortexA8).says("Secure state", "pmuboot install");
    on("other", Model::CortexA7).with_psci("smc").says("cause: NIDEN is low", "wire");
    on("other", Model::Armv7).says("causes: Linux runs in Secure", "Non-secure");
    on("other", Model::Armv8).says("hypervisor", "HPMN");

    let module = Some(ModuleFacts { dbgauthstatus: Some("0x000000aa".into()), ..ModuleFacts::default() });
    Facts { module, ..on(OMAP3, Model::CortexA8) }.says("although", "JTAG");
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
    let read_only = machine(PI_3, Model::Armv8, Probe { access: UserAccess::Read, ..stopped });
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
