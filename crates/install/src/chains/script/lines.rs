//! The lines that make a script start its kernel under the monitor, and where they go.
//!
//! A script cannot ask which memory is free, and many U-Boots cannot add. So our image is loaded before the
//! script's own files, to each address that U-Boot keeps for other uses. Just before `booti`, U-Boot's `source`
//! checks each copy, and runs the first that those files have left whole. With none, the script goes on.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use super::hush::{self, Command, Joint, Line, plain};

/// The file that [`pmuboot_image::arm64::beside_a_kernel`] makes.
pub const IMAGE: &str = "pmuboot.scr";
/// A gzipped kernel is unpacked to the first, by the copy that lay there.
const SCRATCH: [&str; 4] = ["kernel_comp_addr_r", "kernel_addr_c", "fdtoverlay_addr_r", "pxefile_addr_r"];
const LOADS: [&str; 6] = ["load", "fatload", "ext2load", "ext4load", "btrload", "sqfsload"];
/// Each gets lines of its own.
const BOOT_LIMIT: usize = 16;
const COMMAND_LIMIT: usize = 16;

/// What a script needs.
pub struct Additions {
    /// Lines, and the offsets that they go before, in order.
    pub blocks: Vec<(usize, Vec<String>)>,
    /// It is flash-kernel's generic script, and the one block is where that puts its `preboot.d`.
    pub is_flash_kernels: bool,
    /// It loads a device tree of its own.
    pub loads_tree: bool,
}

/// A `booti` whose kernel and initrd the script loads in plain sight.
struct Boot<'a> {
    line: &'a Line,
    /// The commands of that line, up to the `booti`.
    commands: &'a [Command],
    kernel_load: &'a Command,
    /// Where the last line outside any `if` or loop starts that comes before all of its loads.
    before_loads: usize,
    loads_tree: bool,
}

pub fn additions(text: &[u8]) -> Result<Additions> {
    let lines = hush::lines(text);
    let boots = boots(&lines);
    let Some(first) = boots.iter().min_by_key(|boot| boot.before_loads) else {
        bail!("it has no booti command for a kernel and an initrd that it loads itself");
    };
    ensure!(boots.len() <= BOOT_LIMIT, "it has more than {BOOT_LIMIT} booti commands");
    let (load, loads_tree) =
        (load_lines(&lines, first.kernel_load)?, boots.iter().any(|boot| boot.loads_tree));

    if let Some(at) = flash_kernels_place(&lines, first) {
        let in_prefix = |line: &String| format!("  {}", line.replace("${pathprefix}", "${prefix}"));
        let mut body = vec![r#"if test -z "${fk_image_locations}"; then"#.to_owned()];
        body.extend(load.iter().chain(&start_lines(first)).map(in_prefix));
        body.push("fi".into());
        return Ok(Additions { blocks: vec![(at, body)], is_flash_kernels: true, loads_tree });
    }
    let mut blocks = vec![(first.before_loads, load)];
    blocks.extend(boots.iter().map(|boot| (boot.line.start, start_lines(boot))));
    Ok(Additions { blocks, is_flash_kernels: false, loads_tree })
}

fn boots(lines: &[Line]) -> Vec<Boot<'_>> {
    // For each address, the place before its first load, and its latest load.
    let mut loaded = HashMap::<String, (usize, &Command)>::new();
    let (mut boots, mut outside) = (Vec::new(), 0);
    for line in lines {
        if line.depth == 0 {
            outside = line.start;
        }
        for (index, command) in line.commands.iter().enumerate() {
            if let Some(address) = load_address(command) {
                loaded.entry(address).or_insert((outside, command)).1 = command;
            }
            let commands = &line.commands[..=index];
            if command.name() != "booti" || !can_repeat(commands) {
                continue;
            }
            // An initrd's address may have its size after it.
            let mut addresses =
                command.words[1..].iter().map(|word| plain(word).split(':').take(1).collect());
            let [kernel, initrd, tree]: [Option<String>; 3] = std::array::from_fn(|_| addresses.next());
            let load = |address: &Option<String>| loaded.get(address.as_ref()?).copied();
            if let Some((_, kernel_load)) = load(&kernel)
                && (load(&initrd).is_some() || initrd.as_ref().is_none_or(|address| address == "-"))
            {
                let places = [&kernel, &initrd, &tree].into_iter().filter_map(load);
                let before_loads = places.map(|(place, _)| place).min().unwrap_or(outside);
                boots.push(Boot {
                    line,
                    commands,
                    kernel_load,
                    before_loads,
                    loads_tree: load(&tree).is_some(),
                });
            }
        }
    }
    boots
}

fn load_address(command: &Command) -> Option<String> {
    let [name, _interface, _device, address, _file, ..] = &command.words[..] else { return None };
    LOADS.contains(&name.as_str()).then(|| plain(address))
}

/// Whether lines before these commands can do what they do up to the last, and leave no trace if it returns.
fn can_repeat(commands: &[Command]) -> bool {
    let is_harmless =
        |command: &Command| LOADS.contains(&command.name()) || matches!(command.name(), "echo" | "test");
    let keywords = || commands.iter().flat_map(|command| command.keywords.iter().copied());
    commands.len() <= COMMAND_LIMIT
        && commands.iter().all(|command| command.joint != Joint::Or)
        && commands.iter().rev().skip(1).all(is_harmless)
        && (keywords().next().is_none() || commands[0].keywords == ["if"] && keywords().eq(["if", "then"]))
}

/// Loads our image to each scratch address that the script leaves alone, and lists them in `pmuboot_places`.
fn load_lines(lines: &[Line], kernel_load: &Command) -> Result<Vec<String>> {
    let used: Vec<_> = lines.iter().flat_map(|line| &line.commands).filter_map(load_address).collect();
    let scratch: Vec<_> = SCRATCH
        .iter()
        .map(|name| format!("${{{name}}}"))
        .filter(|address| !used.contains(&plain(address)))
        .collect();
    ensure!(!scratch.is_empty(), "it uses every address that pmuboot's image could be loaded to");
    // U-Boot tells a script where it found it, unless the script was started by other means.
    let mut loads = vec![format!(
        "load ${{devtype}} ${{devnum}}:${{distro_bootpart}} ${{pmuboot_at}} ${{prefix}}{IMAGE}"
    )];
    if plain(&kernel_load.words[1]) != "$devtype" {
        let command = kernel_load.words[..3].join(" ");
        loads.extend(["/boot/", "/"].map(|folder| format!("{command} ${{pmuboot_at}} {folder}{IMAGE}")));
    }
    Ok(vec![
        "setenv pmuboot_places".into(),
        "setenv pmuboot_saved ${filesize}".into(),
        format!("for pmuboot_at in {}; do", scratch.join(" ")),
        format!("  if {}; then", loads.join(" || ")),
        "    setenv pmuboot_places ${pmuboot_places} ${pmuboot_at}".into(),
        "  fi".into(),
        "done".into(),
        "setenv filesize ${pmuboot_saved}".into(),
    ])
}

/// Does what the line does before its `booti`, and then runs our image in that command's place.
fn start_lines(boot: &Boot) -> Vec<String> {
    let mut lines = Vec::new();
    let mut depth = 0;
    for [command, next] in boot.commands.array_windows() {
        let (indent, words) = ("  ".repeat(depth), command.words.join(" "));
        if next.joint == Joint::And || next.keywords == ["then"] {
            lines.push(format!("{indent}if {words}; then"));
            depth += 1;
        } else {
            lines.push(format!("{indent}{words}"));
        }
    }
    let booti = boot.commands.last().map_or(&[][..], |command| &command.words);
    let start = [
        format!("setenv pmuboot_kernel {}", booti[1]),
        format!("setenv pmuboot_rest {}", booti[2..].join(" ")),
        // Some U-Boots have it off, and `source` would then check nothing.
        "setenv pmuboot_verify ${verify}".into(),
        "setenv verify yes".into(),
        "for pmuboot_at in ${pmuboot_places}; do source ${pmuboot_at}; done".into(),
        "setenv verify ${pmuboot_verify}".into(),
    ];
    lines.extend(start.map(|line| "  ".repeat(depth) + &line));
    lines.extend((0..depth).rev().map(|depth| "  ".repeat(depth) + "fi"));
    lines
}

/// In flash-kernel's generic script, where `preboot.d` goes. From there to its first `booti`, which loads all that
/// it needs on the same line, it only looks for the kernel's folder.
fn flash_kernels_place(lines: &[Line], boot: &Boot) -> Option<usize> {
    let is_search = |command: &Command| match command.name() {
        "" | "test" | "pathprefix" => true,
        "setenv" => command.words.get(1).is_some_and(|name| name == "fk_image_locations"),
        _ => false,
    };
    let above = lines.iter().take_while(|line| line.start < boot.line.start).collect::<Vec<_>>();
    let search = above.iter().rev().take_while(|line| line.commands.iter().all(is_search));
    let place =
        search.copied().chain([boot.line]).filter(|line| line.depth == 0).map(|line| line.start).min()?;
    let loads_itself = boot.commands.iter().any(|command| std::ptr::eq(command, boot.kernel_load));
    (loads_itself && boot.kernel_load.words[4].ends_with("vmlinuz-${fk_kvers}")).then_some(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that our blocks go before.
    fn places(text: &str) -> Vec<&str> {
        let blocks = additions(text.as_bytes()).map_or(Vec::new(), |additions| additions.blocks);
        blocks.iter().map(|(at, _)| text[*at..].lines().next().unwrap().trim()).collect()
    }

    #[test]
    fn our_image_is_loaded_before_every_file_and_outside_any_branch() {
        let text = "load a 0 $env e\nif x; then\nload a 0 $f t\nfi\nload a 0 \"${k}\" I\nif y; then\n booti $k - $f\nfi";
        assert_eq!(places(text), ["if x; then", "booti $k - $f"]);
    }

    #[test]
    fn a_booti_is_passed_over_unless_all_that_leads_to_it_is_seen() {
        let loads = "load a 0 $k I\nload a 0 $r R\n";
        for served in
            ["booti $k $r:$filesize $f", "booti $k", "if test a; then booti $k $r; fi", "echo && booti $k"]
        {
            assert_eq!(places(&format!("{loads}{served}")), ["load a 0 $k I", served]);
        }
        for other in [
            "booti",
            "bootz $k $r $f",
            "booti $unpacked $r $f",
            "booti $k $other $f",
            "a || booti $k",
            "setenv a b; booti $k",
            "if test a; then echo; else booti $k; fi",
            "setenv go 'booti $k'",
        ] {
            assert_eq!(places(&format!("{loads}{other}")), [""; 0], "{other}");
        }
    }

    #[test]
    fn an_address_that_the_script_uses_is_no_scratch() {
        let blocks = additions(b"load a 0 $fdtoverlay_addr_r o\nload a 0 $k I\nbooti $k").unwrap().blocks;
        let list = "for pmuboot_at in ${kernel_comp_addr_r} ${kernel_addr_c} ${pxefile_addr_r}; do";
        assert!(blocks[0].1.contains(&list.into()), "{blocks:?}");
        let all = SCRATCH.map(|name| format!("load a 0 ${name} o\n")).concat();
        assert!(additions(format!("{all}load a 0 $k I\nbooti $k").as_bytes()).is_err());
    }
}
