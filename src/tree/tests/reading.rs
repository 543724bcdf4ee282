//! What is read from a tree, and which trees are refused.

mod support;

use pmuboot_tree::{Cores, Error, MAX_BYTES, Outline, Tree, used_words};
use support::{compile, decompile, edited};

const PSCI: &str = r#"firmware { psci { compatible = "arm,psci-0.2"; method = "smc"; }; };"#;
const BY_PSCI: &str = r#"enable-method = "psci";"#;
const BY_TABLE: &str = r#"enable-method = "spin-table"; cpu-release-addr = <0 0xe0>;"#;

/// The cores of a machine whose second core starts like this.
fn cores<const N: usize>(second: &str, rest: &str, boot: u64) -> Result<Cores<N>, &'static str> {
    let cpus = format!("cpu@0 {{ reg = <0 0>; }}; cpu-map {{}}; cpu@1 {{ reg = <1 0x100>; {second} }};");
    let blob = compile(&format!("/ {{ cpus {{ {cpus} }}; {rest} }};"));
    Outline::of(&Tree::new(&blob).unwrap()).cores(boot)
}

#[test]
fn cores_start_by_psci_or_by_a_spin_table() {
    let expected = |release, firmware_below| {
        Ok(Cores { count: 2, affinities: [0, 0x1_0000_0100], releases: [0, release], firmware_below })
    };
    assert_eq!(cores(BY_PSCI, PSCI, 0), expected(0, true));
    assert_eq!(cores(BY_TABLE, "", 0), expected(0xe0, false));
    for firmware in [PSCI, r#"optee { method = "smc"; };"#, r#"scm { compatible = "qcom,scm"; };"#] {
        assert_eq!(cores(BY_TABLE, firmware, 0), expected(0xe0, true));
    }
    assert_eq!(
        cores(BY_TABLE, &PSCI.replace("method", r#"status = "disabled"; method"#), 0),
        expected(0xe0, false)
    );
}

#[test]
fn a_core_that_would_pass_the_monitor_by_is_a_reason_to_decline() {
    let reason = |second: &str, rest: &str| cores::<2>(second, rest, 0).unwrap_err();
    for psci in ["", &PSCI.replace("smc", "hvc"), &PSCI.replace("-0.2", "")] {
        assert!(reason(BY_PSCI, psci).contains("PSCI 0.2"));
    }
    assert!(reason(r#"enable-method = "qcom,kpss-acc-v2";"#, PSCI).contains("neither"));
    for address in ["0", "0xe4"] {
        assert!(reason(&BY_TABLE.replace("0xe0", address), "").contains("cpu-release-addr"));
    }
    assert!(cores::<1>(BY_PSCI, PSCI, 0).unwrap_err().contains("more cores"));
    assert!(cores::<2>(BY_PSCI, PSCI, 7).unwrap_err().contains("boot core"));
}

#[test]
fn ram_spans_the_banks_that_the_os_may_use() {
    let blob = compile(
        r#"/ { #address-cells = <2>; #size-cells = <1>;
        secram { device_type = "memory"; status = "disabled"; reg = <0 0xe000000 0x100>; };
        memory@1 { device_type = "memory"; reg = <0 0 0  1 0 0x100  9 0 0>; };
        memory@0 { device_type = "memory"; status = "okay"; reg = <0 0x40000000 0x100>; };
        chosen@0 { linux,initrd-start = <0x10>; linux,initrd-end = <1 0x20>; }; };"#,
    );
    let tree = Tree::new(&blob).unwrap();
    let outline = Outline::of(&tree);
    assert_eq!([outline.initrd(), outline.ram], [0x10..0x1_0000_0020, 0x4000_0000..0x1_0000_0100]);
}

#[test]
fn banks_and_reservations_are_listed_as_linux_takes_them() {
    let blob = compile(
        r#"/memreserve/ 0x100000000 0x20; / { #address-cells = <1>; #size-cells = <1>;
        memory@0 { device_type = "memory"; reg = <0 0  8 8>; };
        memory@1 { device_type = "memory"; reg = <0x20 0x20>; linux,usable-memory = <0x30 1>; };
        reserved-memory { #address-cells = <2>; #size-cells = <1>;
            pool { size = <9>; }; fixed { reg = <0 1 2  1 0 4>; }; }; };"#,
    );
    let tree = Tree::new(&blob).unwrap();
    let outline = Outline::of(&tree);
    let banks: Vec<_> = outline.banks().map(|bank| (bank.property, bank.index, bank.range)).collect();
    assert_eq!(banks, [("reg", 1, 8..16), ("linux,usable-memory", 0, 0x30..0x31)]);
    let reserved: Vec<_> = outline.reserved().collect();
    assert_eq!(reserved, [1 << 32..(1 << 32) + 0x20, 1..3, 1 << 32..(1 << 32) + 4]);
}

#[test]
fn only_the_cores_pmu_is_one() {
    let blob = compile(
        r#"/ { soc { a { compatible = "vendor,x", "arm,cortex-a53-pmu"; }; b { compatible = "arm,dsu-pmu"; }; };
        c { compatible = "nvidia,carmel-pmu"; }; d { compatible = "samsung,exynos7-pmu"; }; };"#,
    );
    let tree = Tree::new(&blob).unwrap();
    let names: Vec<_> = tree.nodes().filter(|node| node.is_core_pmu()).map(|node| node.name()).collect();
    assert_eq!(names, [b"a", b"c"]);
}

#[test]
fn padding_and_depth_are_no_reason_to_refuse_but_size_and_damage_are() {
    let blob = compile(&format!("/ {{ {} {} }};", "n {".repeat(500), "};".repeat(500)));
    let with = |changes: &[(usize, usize)]| {
        let mut blob = blob.clone();
        changes.iter().for_each(|(at, number)| blob[*at] = (*number as u32).to_be());
        used_words(blob.first_chunk().unwrap()).and_then(|words| Tree::new(&blob[..words]).map(|_| words))
    };
    let (total_size, version, strings_size, first_token) = (1, 5, 8, 14);
    assert_eq!(with(&[(total_size, 3 << 20)]), Ok(blob.len()));
    assert_eq!(with(&[(total_size, 3 << 20), (strings_size, MAX_BYTES)]), Err(Error::TooLarge));
    assert_eq!(with(&[(0, 0)]), Err(Error::Absent));
    assert_eq!(with(&[(version, 3)]), Err(Error::Header));
    assert_eq!(with(&[(total_size, 99)]), Err(Error::Header));
    assert_eq!(with(&[(first_token, 7)]), Err(Error::Structure));
    assert_eq!(decompile(&edited(&Tree::new(&blob).unwrap(), |_, _| {})), decompile(&blob));
}
