//! What `doctor` asks: the route, and whether a copy is stale.

use std::fs;
use std::path::Path;

use pmuboot_install::{Instead, Route, choose, stale};
use pmuboot_system::{Root, System};

const MENU: &str = "boot/extlinux/extlinux.conf";
const COMPATIBLE: &str = "sys/firmware/devicetree/base/compatible";
const OUR_LINE: &str = "# pmuboot armv8-el2: begin\nlinux /pmuboot-Image\n# pmuboot armv8-el2: end\n";

fn with(root: &Path, files: &[(&str, &str)]) -> System {
    for (name, content) in files {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    System::at(Root::at(root))
}

#[test]
fn a_copy_is_stale_only_while_it_would_boot_in_place_of_another_kernel() {
    let record = format!("options \nfile pmuboot-Image\nsource {:08x} Image\n", crc32fast::hash(b"old"));
    let menu = |kernel: &str, ours: &str| format!("label a\nlinux /{kernel}\n{ours}");
    for (image, menu, source) in [
        ("old", menu("Image", OUR_LINE), None),
        ("new", menu("Image", OUR_LINE), Some("boot/Image")),
        ("old", menu("other", OUR_LINE), Some("boot/other")),
        ("new", menu("Image", ""), None),
        ("new", menu("Image", OUR_LINE) + "label b\nlinux /other\ndefault b\n", None),
    ] {
        let root = tempfile::tempdir().unwrap();
        let files = [("boot/Image", image), ("boot/other", "old"), ("boot/pmuboot-Image", "")];
        with(root.path(), &files);
        let system = with(root.path(), &[(MENU, &menu), ("boot/pmuboot-armv8-el2.list", &record)]);
        let found: Vec<_> = stale(&system).into_iter().map(|stale| stale.source).collect();
        assert_eq!(found, Vec::from_iter(source.map(|name| root.path().join(name))), "{menu}");
    }
}

#[test]
fn a_refusal_has_the_route_that_serves_as_a_value() {
    let root = tempfile::tempdir().unwrap();
    let card = [("boot/config.txt", "enable_gic=0"), ("boot/kernel8.img", "")];
    with(root.path(), &card);
    let system = with(root.path(), &[(COMPATIBLE, "brcm,bcm2711\0")]);
    assert!(matches!(choose(&system, false), Route::Refused(it) if matches!(it.instead, Instead::Share)));
    assert!(matches!(choose(&system, true), Route::Install(it) if it.board.name == "rpi4" && it.can_try));
}

#[test]
fn no_board_is_named_to_a_user_who_cannot_tell_a_guest_from_a_machine() {
    let root = tempfile::tempdir().unwrap();
    let files = [(COMPATIBLE, "a,b\0"), (MENU, "label a\nlinux /Image\n"), ("boot/Image", "")];
    let mut system = System { is_virtual: None, ..with(root.path(), &files) };
    assert!(matches!(choose(&system, false), Route::NeedsRoot));
    system.kernel.kvm = true;
    assert!(matches!(choose(&system, false), Route::Install(it) if it.board.name == "armv8-el2"));
}
