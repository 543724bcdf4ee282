//! Installs an `armstub` in a Raspberry Pi's boot folder.

mod config;
mod section;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::Board;

use self::config::{Config, Models, Setting};
use self::section::Section;
use super::{Folder, Plan};
use crate::files;
use crate::firmware::Firmware;

/// The models that one stub serves.
pub struct Family {
    board: &'static str,
    models: Models,
    /// Lists of filters that together select these models and no other.
    filters: &'static [&'static [&'static str]],
    is_64_bit: bool,
    /// The stub owns the memory below this address until it starts the kernel.
    memory_end: u64,
}

const PI3: Family = Family {
    board: "rpi3",
    models: Models { all: &["pi3"], some: &["pi3+", "cm3", "cm3+"] },
    filters: &[&["pi3"]],
    is_64_bit: true,
    memory_end: 0x8_0000,
};

const PI1: Family = Family {
    board: "rpi1",
    models: Models { all: &[], some: &["pi1", "cm1", "pi0", "pi0w"] },
    // The Zero 2 W, a Cortex-A53, passes [pi0] as well; types 0x09 and 0x0c are the Zero and the Zero W.
    filters: &[&["pi1"], &["pi0", "board-type=0x09"], &["pi0", "board-type=0x0c"]],
    is_64_bit: false,
    memory_end: 0x2000,
};

/// The kernels that the firmware knows to be 32-bit, and would start on a Pi 3 in this order.
const KERNELS_32_BIT: [&str; 2] = ["kernel7.img", "kernel.img"];
const KERNEL_64_BIT: &str = "kernel8.img";

impl Family {
    pub fn of(board: &Board) -> Option<&'static Self> {
        [&PI3, &PI1].into_iter().find(|family| family.board == board.name)
    }

    pub fn install(&self, folder: &Folder, stub: Vec<u8>) -> Result<Plan> {
        let (config_path, old) = read_config(folder)?;
        let section = self.section();
        let users = section.remove_from(&old);
        let config = Config::parse(&users.text, folder, &self.models)?;
        let mut plan = Plan::default();
        self.check_width(&config, folder, &mut plan)?;
        self.check_memory(&config)?;

        let stub_path = folder.place(&self.stub())?;
        ensure!(
            users.text != old || !stub_path.exists() || is_ours(&stub_path),
            "{} is in the way, and is not a pmuboot image: move it",
            stub_path.display()
        );
        plan.write(stub_path, stub);

        if !(users.intact && self.selects_stub(&Config::parse(&old, folder, &self.models)?)) {
            plan.edit(config_path, old, section.append_to(&users.text));
            self.note_other_stub(&config, folder, &mut plan)?;
        }
        Ok(plan)
    }

    pub fn uninstall(&self, folder: &Folder) -> Result<Plan> {
        let (config_path, old) = read_config(folder)?;
        let users = self.section().remove_from(&old);
        let config = Config::parse(&users.text, folder, &self.models)?;
        if let Some(line) = config.values("armstub").find(|line| self.is_stub(line)) {
            bail!("{line} still selects the stub: remove that line first");
        }
        let mut plan = Plan::default();
        let installed = users.text != old;
        if installed && !users.intact {
            plan.note("pmuboot's lines in config.txt were edited: only its comments and its armstub line go");
        }
        plan.edit(config_path, old, users.text);
        if let Some(stub) = folder.find(&self.stub())?.filter(|stub| installed || is_ours(stub)) {
            plan.remove(stub);
        }
        Ok(plan)
    }

    fn stub(&self) -> String {
        format!("pmuboot-{}.bin", self.board)
    }

    fn is_stub(&self, line: &Setting) -> bool {
        line.value.eq_ignore_ascii_case(&self.stub())
    }

    fn section(&self) -> Section {
        // An AArch64 stub on cores that start in AArch32 would not boot, so the two lines stay together.
        let settings: &[&str] = if self.is_64_bit { &["arm_64bit=1"] } else { &[] };
        Section::new(self.board, &self.stub(), self.filters, settings)
    }

    /// Whether no other stub is named after ours.
    fn selects_stub(&self, config: &Config) -> bool {
        config.values("armstub").last().is_some_and(|line| self.is_stub(line))
    }

    fn check_width(&self, config: &Config, folder: &Folder, plan: &mut Plan) -> Result<()> {
        if !self.is_64_bit {
            if let Some(line) = config.values("arm_64bit").find(|line| line.number() != Some(0)) {
                plan.note(format!("{line} is for a 64-bit model: for a Pi 3, use --board rpi3"));
            }
        } else if let Some(cause) = why_32_bit(config, folder)? {
            bail!(
                "this card starts a Pi 3 in 32-bit mode: {cause}. The rpi3 stub needs a 64-bit kernel: with one on \
                 the card, set arm_64bit=1 for the Pi 3 and install again. A 32-bit kernel can load the pmuboot \
                 module instead"
            );
        }
        Ok(())
    }

    /// Refuses settings with which the firmware would load something over the stub.
    fn check_memory(&self, config: &Config) -> Result<()> {
        let is_on = |line: &&Setting| line.number() != Some(0);
        if let Some(line) = config.values("kernel_old").find(is_on) {
            bail!("{line} loads the kernel in the stub's place: remove that line");
        }
        let mut addresses = ["kernel_address", "device_tree_address", "ramfsaddr"]
            .into_iter()
            .flat_map(|name| config.values(name));
        if let Some(line) =
            addresses.find(|line| line.number().is_some_and(|at| (1..self.memory_end).contains(&at)))
        {
            bail!("{line} is in the stub's memory: remove that line, or use {:#x} or above", self.memory_end);
        }
        if let Some(line) = config.values("device_tree").find(|line| line.value.is_empty())
            && config.values("disable_commandline_tags").find(is_on).is_none()
        {
            bail!(
                "{line} has the firmware write ATAGS over the stub: remove it, or set disable_commandline_tags=1"
            );
        }
        Ok(())
    }

    fn note_other_stub(&self, config: &Config, folder: &Folder, plan: &mut Plan) -> Result<()> {
        let default = if self.is_64_bit { "armstub8.bin" } else { "armstub.bin" };
        let other = match config.values("armstub").last() {
            Some(line) => Some(line.to_string()),
            None => folder.find(default)?.map(|_| default.into()),
        };
        if let Some(other) = other {
            plan.note(format!(
                "{other} is overridden on this board until you uninstall. If the system relies on that stub \
                 (for PSCI, say), uninstall before you reboot"
            ));
        }
        Ok(())
    }
}

fn read_config(folder: &Folder) -> Result<(PathBuf, Vec<u8>)> {
    // Raspberry Pi OS mounts the partition at /boot/firmware, and leaves a placeholder in /boot.
    if let (Some(real), None) = (folder.find("firmware/config.txt")?, folder.find("bootcode.bin")?) {
        bail!("the boot partition is the folder of {}: name that one", real.display());
    }
    let path = folder.find("config.txt")?.with_context(|| {
        format!("{} has no config.txt, so it is not a Raspberry Pi's boot folder", folder.root().display())
    })?;
    let text = config::read(&path)?;
    Ok((path, text))
}

fn is_ours(path: &std::path::Path) -> bool {
    files::read(path, files::MIB).is_ok_and(|bytes| Firmware::is_in(&bytes))
}

/// Why a Pi 3 would, or might, start a 32-bit kernel from this card.
fn why_32_bit(config: &Config, folder: &Folder) -> Result<Option<String>> {
    const ARM_CONTROL_64_BIT: u64 = 0x200;
    let is_named = |line: &Setting, name: &str| line.value.eq_ignore_ascii_case(name);

    let is_off = |line: &&Setting| line.number().is_none_or(|value| value == 0);
    let is_32_bit = |line: &&Setting| KERNELS_32_BIT.iter().any(|name| is_named(line, name));
    if let Some(line) = config.values("arm_64bit").find(is_off).or(config.values("kernel").find(is_32_bit)) {
        return Ok(Some(format!("it has {line}")));
    }
    let has_bit = |line: &Setting| line.number().is_some_and(|value| value & ARM_CONTROL_64_BIT != 0);
    if config.always_sets("arm_64bit")
        || config.always_sets("arm_control") && config.values("arm_control").all(has_bit)
    {
        return Ok(None);
    }
    if let Some(line) = config.values("kernel").find(|line| !is_named(line, KERNEL_64_BIT)) {
        return Ok(Some(format!("it has {line} without arm_64bit=1")));
    }
    if !config.always_sets("kernel") {
        for kernel in KERNELS_32_BIT {
            if folder.find(kernel)?.is_some() {
                return Ok(Some(format!("it has {kernel} and no arm_64bit=1")));
            }
        }
    }
    Ok(None)
}
