//! Keeps a wrapped kernel current: the list in the boot folder, and the system's hooks that act on it.
//!
//! The list, not the hook, says what is installed, so an `uninstall` that has only the card is final too.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use pmuboot_abi::block::Mode;
use pmuboot_image::files;

use super::folder::Folder;
use super::job::{Job, MODULE};
use super::marks;
use super::plan::Plan;
use super::system::System;

const SCRIPT: &str = include_str!("hook.sh");
/// Hooks run in the order of their names, and the distributions' last ones start with `zz-`.
const HOOKS: [&str; 4] = [
    "/etc/kernel/preinst.d/zzz-pmuboot",
    "/etc/kernel/postinst.d/zzz-pmuboot",
    "/etc/kernel/postrm.d/zzz-pmuboot",
    "/etc/initramfs/post-update.d/zzz-pmuboot",
];
/// The package managers that run none of them.
const WITHOUT_HOOKS: [(&str, &str); 3] =
    [("pacman", "/etc/pacman.conf"), ("apk", "/etc/apk"), ("rpm", "/etc/rpm")];

fn list_path(job: &Job) -> Result<PathBuf> {
    job.folder.place(&format!("pmuboot-{}.list", job.board.name))
}

/// Whether the board is installed around a kernel, even if a hook has had to withdraw it.
pub fn is_wanted(job: &Job) -> Result<bool> {
    Ok(list_path(job)?.is_file())
}

/// The files in the boot folder that were made from a kernel.
pub fn listed(job: &Job) -> Result<Vec<String>> {
    let text = marks::read(&list_path(job)?)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let names = text.lines().filter_map(|line| line.strip_prefix("file "));
    Ok(names.filter(|name| is_own_name(name)).map(String::from).collect())
}

/// The hook's shell reads these names too.
fn is_own_name(name: &str) -> bool {
    name.contains("pmuboot") && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+~-".contains(c))
}

/// Writes `files`, each after those that it names, and sees to it that they follow the kernel.
/// `select` makes the boot configuration name them, and no longer name those from before.
pub fn keep(
    job: &Job,
    files: Vec<(String, Vec<u8>)>,
    plan: &mut Plan,
    select: impl FnOnce(&mut Plan) -> Result<()>,
) -> Result<()> {
    let names: Vec<String> = files.iter().rev().map(|(name, _)| name.clone()).collect();
    if let Some(name) = names.iter().find(|name| !is_own_name(name)) {
        bail!("{name:?} has characters that a boot script would misread: rename the kernel");
    }
    let mut stale = listed(job)?;
    stale.retain(|name| !names.contains(name));

    match job.system {
        Some(system) => add(job, system, plan)?,
        None => plan.note(
            "the wrapped kernel is a copy, and only hooks keep it up to date: add them with --root, or run \
             `pmuboot install` on the board. Without them, install again after each kernel update",
        ),
    }
    // Whenever this is cut short, the list has every file that is there.
    plan.write(list_path(job)?, list(job, &[names.as_slice(), &stale].concat())?);
    for (name, bytes) in files {
        plan.write(job.folder.place(&name)?, bytes);
    }
    select(plan)?;
    for name in &stale {
        plan.remove(job.folder.place(name)?);
    }
    if !stale.is_empty() {
        plan.write(list_path(job)?, list(job, &names)?);
    }
    Ok(())
}

fn list(job: &Job, names: &[String]) -> Result<Vec<u8>> {
    let firmware = crate::firmware::at_el2(job.board, job.options)?;
    let options = firmware.block.options;
    let mut text = String::from(
        "# While this file is here, the system's hooks wrap each new kernel in pmuboot, with these options.\n",
    );
    text += &format!(
        "options --access {} --latch {}",
        options.access.name(),
        if options.latch { "on" } else { "off" }
    );
    let flags = [
        (options.divider, " --divider"),
        (options.lock, " --lock"),
        (options.quiet, " --quiet"),
        (firmware.mode.has(Mode::SHARE), " --share"),
    ];
    text.extend(flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)));
    text.extend(options.events.as_slice().iter().map(|event| format!(" --event {event:#x}")));
    text.extend(names.iter().map(|name| format!("\nfile {name}")));
    Ok((text + "\n").into())
}

fn add(job: &Job, system: &System, plan: &mut Plan) -> Result<()> {
    if let Some((manager, _)) = WITHOUT_HOOKS.iter().find(|(_, sign)| system.has(sign)) {
        ensure!(
            system.has("/var/lib/dpkg"),
            "{manager} runs no hooks in /etc/kernel, so the next kernel update would leave a stale wrapped kernel \
             booting. To install again by hand after each one, name the board and the boot folder alone. {MODULE}"
        );
    }
    let is_inside = job.folder.root().canonicalize()?.starts_with(system.path("/").canonicalize()?);
    let is_found = boot_folders(system)?.iter().any(|folder| files::same(folder, job.folder.root()));
    if is_inside && !is_found {
        plan.note(format!(
            "the hooks look in /boot and its folders: the system must mount {} there",
            job.folder.root().display()
        ));
    }
    if !["/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin"]
        .iter()
        .any(|folder| system.has(&format!("{folder}/pmuboot")))
    {
        plan.note(
            "the hooks need the system's own pmuboot: install the package there, or copy the command to \
             /usr/local/bin. Without it, the next kernel boots without pmuboot",
        );
    }
    for hook in HOOKS {
        let path = system.add(hook, SCRIPT, plan);
        plan.make_executable(path);
    }
    Ok(())
}

/// Removes the files that were made from a kernel, once nothing names them.
pub fn remove_listed(job: &Job, plan: &mut Plan) -> Result<()> {
    for name in listed(job)? {
        plan.remove(job.folder.place(&name)?);
    }
    Ok(())
}

/// Removes the board's list, and the hooks with the last one.
pub fn remove(job: &Job, plan: &mut Plan) -> Result<()> {
    let own = list_path(job)?;
    plan.remove(own.clone());
    let Some(system) = job.system else { return Ok(()) };
    if !HOOKS.iter().any(|hook| system.has(hook)) {
        return Ok(());
    }
    for folder in boot_folders(system)?.iter().map(PathBuf::as_path).chain([job.folder.root()]) {
        let is_other = |name: &String| {
            name.starts_with("pmuboot-") && name.ends_with(".list") && !files::same(&folder.join(name), &own)
        };
        if Folder::open(folder)?.list("")?.iter().any(is_other) {
            return Ok(());
        }
    }
    HOOKS.iter().rev().for_each(|hook| system.remove(hook, plan));
    Ok(())
}

/// Where the hook looks for lists.
fn boot_folders(system: &System) -> Result<Vec<PathBuf>> {
    let Ok(boot) = Folder::open(&system.path("/boot")) else { return Ok(Vec::new()) };
    let inside = boot.list("")?.into_iter().map(|name| system.path(&format!("/boot/{name}")));
    Ok(inside.filter(|path| path.is_dir()).chain([boot.root().into()]).collect())
}
