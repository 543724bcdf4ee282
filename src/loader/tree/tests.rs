use super::*;

type Properties<'a> = &'a [(&'a str, &'a [u8])];

fn node(name: &str, properties: Properties<'_>, children: Vec<DeviceTreeNode>) -> DeviceTreeNode {
    let mut node = DeviceTreeNode::new_unchecked(name);
    properties.iter().for_each(|(name, value)| set(&mut node, name, *value));
    children.into_iter().for_each(|child| node.add_child(child));
    node
}

fn flatten(children: Vec<DeviceTreeNode>) -> Vec<u8> {
    let mut tree = DeviceTree::new();
    tree.root = node("", &[("#address-cells", &[0, 0, 0, 1])], children);
    tree.to_dtb()
}

fn parse(bytes: &[u8]) -> Result<Tree, Error> {
    Tree::parse(&bytes[..used_bytes(bytes.first_chunk().unwrap())?])
}

fn board() -> Vec<u8> {
    let cpu = |name, reg: &[u8]| node(name, &[("reg", reg), ("enable-method", b"spin-table\0")], vec![]);
    let memory = |name, reg: [u32; 2], status: &[u8]| {
        let reg = reg.map(u32::to_be_bytes);
        node(name, &[("device_type", b"memory\0"), ("reg", reg.as_flattened()), ("status", status)], vec![])
    };
    let pmu = |name, compatible: &[u8]| node(name, &[("compatible", compatible)], vec![]);
    flatten(vec![
        node(
            "cpus",
            &[],
            vec![cpu("cpu@0", &[0; 4]), node("cpu-map", &[], vec![]), cpu("cpu@100", &[0, 0, 1, 0])],
        ),
        memory("secram", [0x0e00_0000, 0x100], b"disabled\0"),
        memory("memory@8", [0x8000_0000, 0x100], b"okay\0"),
        memory("memory@4", [0x4000_0000, 0x100], b"okay\0"),
        node("soc", &[], vec![pmu("a", b"vendor,x\0arm,cortex-a53-pmu\0"), pmu("b", b"arm,dsu-pmu\0")]),
        node("a-name-that-is-longer-than-the-specification-allows", &[], vec![]),
    ])
}

#[test]
fn reads_ram_and_cores() {
    let tree = parse(&board()).unwrap();
    assert_eq!(tree.ram(), Some(Region::new(0x4000_0000, 0x4000_0100)));
    assert_eq!(tree.affinities().collect::<Vec<_>>(), [0, 0x100]);
    assert!(!tree.starts_cores_by_smc());
}

#[test]
fn edits_survive_flattening() {
    let mut tree = parse(&board()).unwrap();
    tree.add_psci();
    tree.disable_pmu();
    tree.choose("bootargs", "quiet");
    tree.reserve(Region::new(8, 16));
    let tree = parse(&tree.to_bytes()).unwrap();
    let get = |path, name| value(tree.0.find_node(path).unwrap(), name);
    assert!(tree.starts_cores_by_smc());
    assert_eq!([get("/soc/a", "status"), get("/soc/b", "status")], [Some(&b"disabled\0"[..]), None]);
    assert_eq!(
        [get("/chosen", "bootargs"), get("/cpus/cpu-map", "enable-method")],
        [Some(&b"quiet\0"[..]), None]
    );
    assert_eq!(tree.0.memory_reservations, [MemoryReservation::new(8, 16)]);
}

#[test]
fn padding_is_no_reason_to_refuse_but_size_depth_and_damage_are() {
    let with = |at: usize, word: u32| {
        let mut bytes = board();
        bytes[at..][..4].copy_from_slice(&word.to_be_bytes());
        bytes
    };
    assert!(parse(&with(AT_TOTAL_SIZE, 3 << 20)).is_ok());
    assert!(matches!(parse(&with(0, 0)), Err(Error::Absent)));
    assert!(matches!(parse(&with(56, 7)), Err(Error::Broken(_))));
    let mut huge = with(AT_TOTAL_SIZE, u32::MAX);
    huge[AT_STRINGS_SIZE] = 0xff;
    assert!(matches!(parse(&huge), Err(Error::TooLarge)));

    let nested =
        |depth| parse(&flatten((0..depth).fold(vec![], |children, _| vec![node("n", &[], children)])));
    assert!(nested(MAX_DEPTH).is_ok());
    assert!(matches!(nested(MAX_DEPTH + 1), Err(Error::TooDeep)));
}
