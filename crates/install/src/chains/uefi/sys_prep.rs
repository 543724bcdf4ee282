//! A `SysPrep####` variable, which has EDK2 run a program before any boot loader. It serves a Jetson's
//! L4TLauncher, and a kernel that the firmware starts itself.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use pmuboot_system::Root;
use pmuboot_system::files::entries;
use pmuboot_system::firmware::{EFI_GLOBAL, EFI_VARIABLES, variable};

use super::program::APPLICATION;
use crate::job::Site;
use crate::plan::Plan;

/// The EFI system partition, as `efibootmgr` wants it named.
#[derive(Debug, PartialEq, Eq)]
pub struct Partition {
    disk: String,
    number: String,
}

/// The folder's partition, if the firmware runs such programs. U-Boot does not.
pub fn find(site: &Site) -> Result<Option<Partition>> {
    const EFI_BOOT_OPTION_SUPPORT_SYSPREP: u8 = 1 << 4;
    let Some(root) = site.root().filter(|root| root.has(EFI_VARIABLES)) else { return Ok(None) };
    let support = variable(root, "BootOptionSupport", EFI_GLOBAL).and_then(|flags| flags.first().copied());
    if !support
        .map_or(root.has("/etc/nv_tegra_release"), |flags| flags & EFI_BOOT_OPTION_SUPPORT_SYSPREP != 0)
    {
        return Ok(None);
    }
    ensure!(root.is_running(), "this machine needs a firmware variable, which only an install on it can set");
    ensure!(
        ["/usr/sbin", "/usr/bin", "/sbin", "/bin"]
            .iter()
            .any(|folder| root.has(&format!("{folder}/efibootmgr"))),
        "this machine needs a firmware variable: install efibootmgr, which sets it"
    );
    let mounts = String::from_utf8_lossy(&root.fact("/proc/mounts").unwrap_or_default()).into_owned();
    let folder = site.folder.root();
    let partition = folder.to_str().and_then(|folder| Partition::mounted_at(folder, &mounts));
    partition.map(Some).with_context(|| format!("{} is not a mounted partition of a disk", folder.display()))
}

impl Partition {
    fn mounted_at(folder: &str, mounts: &str) -> Option<Self> {
        let device = mounts.lines().rev().find_map(|line| {
            let (device, rest) = line.split_once(' ')?;
            (rest.split(' ').next() == Some(folder)).then_some(device)
        })?;
        let stem = device.trim_end_matches(|c: char| c.is_ascii_digit());
        // A disk whose own name ends in a digit has a `p` before the partition's number.
        let disk = stem
            .strip_suffix('p')
            .filter(|disk| disk.ends_with(|c: char| c.is_ascii_digit()))
            .unwrap_or(stem);
        let number = &device[stem.len()..];
        (disk.starts_with("/dev/") && !number.is_empty())
            .then(|| Self { disk: disk.into(), number: number.into() })
    }

    pub fn add(self, site: &Site, plan: &mut Plan) {
        if site.root().is_some_and(|root| ours(root).is_empty()) {
            let words = ["--create", "--disk", &self.disk, "--part", &self.number, "--label", "pmuboot"];
            efibootmgr(&[&words[..], &["--loader", &loader()]].concat(), plan);
        }
    }
}

pub fn remove(site: &Site, plan: &mut Plan) {
    for number in site.root().filter(|root| root.is_running()).map(ours).unwrap_or_default() {
        efibootmgr(&["--delete-bootnum", "--bootnum", &number], plan);
    }
}

fn loader() -> String {
    format!("/{APPLICATION}").replace('/', "\\")
}

/// The numbers of the variables that name our program.
fn ours(root: &Root) -> Vec<String> {
    let loader: Vec<u8> = loader().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let numbers = entries(root.path(EFI_VARIABLES)).filter_map(|entry| {
        let file = entry.file_name().into_string().ok()?;
        let name = file.strip_suffix(EFI_GLOBAL)?.strip_suffix('-')?;
        let number = name.strip_prefix("SysPrep")?;
        memmem::find(&variable(root, name, EFI_GLOBAL)?, &loader).map(|_| number.to_owned())
    });
    numbers.collect()
}

fn efibootmgr(words: &[&str], plan: &mut Plan) {
    let words: Vec<String> = ["--quiet", "--sysprep"].iter().chain(words).map(|&word| word.into()).collect();
    plan.run(format!("run efibootmgr {}", words.join(" ")), move || {
        let status = Command::new("efibootmgr").args(&words).status().context("cannot run efibootmgr")?;
        ensure!(status.success(), "efibootmgr could not change the firmware's variables");
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mounted_device_is_split_into_its_disk_and_number() {
        for (device, split) in [
            ("/dev/mmcblk0p10", Some(("/dev/mmcblk0", "10"))),
            ("/dev/nvme0n1p1", Some(("/dev/nvme0n1", "1"))),
            ("/dev/sdp2", Some(("/dev/sdp", "2"))),
            ("/dev/vda", None),
            ("systemd-1", None),
        ] {
            let mounts = format!(
                "/dev/sda1 /boot ext4 rw 0 0\nsystemd-1 /efi autofs rw 0 0\n{device} /efi vfat rw 0 0\n"
            );
            let expected = split.map(|(disk, number)| Partition { disk: disk.into(), number: number.into() });
            assert_eq!(Partition::mounted_at("/efi", &mounts), expected);
        }
    }
}
