//! How many cores there are, and what each is.

use std::fs;

use crate::root::Root;

/// How many Linux knows of, online or not.
pub(crate) fn count(root: &Root) -> Option<usize> {
    count_in(&root.line("/sys/devices/system/cpu/possible")?)
}

fn count_in(list: &str) -> Option<usize> {
    list.split(',').try_fold(0usize, |count, range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        count.checked_add(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)?)?.checked_add(1)
    })
}

/// A running CPU's MIDR. It comes from `/proc/cpuinfo`, since a 32-bit kernel hides the register.
pub fn midr(cpu: usize) -> Option<u32> {
    midr_in(&fs::read_to_string("/proc/cpuinfo").ok()?, cpu)
}

fn midr_in(cpuinfo: &str, cpu: usize) -> Option<u32> {
    /// Every core since the ARM1176 has this in its Architecture field.
    const SEE_ID_REGISTERS: u32 = 0xf << 16;
    fn field<'a>(block: &'a str, name: &str) -> Option<&'a str> {
        let mut fields = block.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    }
    let block = cpuinfo.split("\n\n").find(|block| field(block, "processor") == Some(&cpu.to_string()))?;
    let number = |name| u32::from_str_radix(field(block, name)?.strip_prefix("0x")?, 16).ok();
    let revision: u32 = field(block, "CPU revision")?.parse().ok()?;
    let design = number("CPU implementer")? << 24 | SEE_ID_REGISTERS | number("CPU part")? << 4;
    Some(design | number("CPU variant")? << 20 | revision)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cpu_of_a_mixed_machine_has_its_own_midr() {
        let block = |cpu, variant, part, revision| {
            format!(
                "processor\t: {cpu}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: {variant}\n\
                 CPU part\t: {part}\nCPU revision\t: {revision}\n\n"
            )
        };
        let cpuinfo = block(0, "0x2", "0xd05", 0) + &block(4, "0x4", "0xd0b", 10) + "Hardware\t: Any\n";
        assert_eq!([0, 4, 1].map(|cpu| midr_in(&cpuinfo, cpu)), [Some(0x412f_d050), Some(0x414f_d0ba), None]);
    }

    #[test]
    fn a_list_of_ranges_is_counted() {
        let counts = ["0", "0-79", "0-3,8,10-11", "3-1", ""].map(count_in);
        assert_eq!(counts, [Some(1), Some(80), Some(7), None, None]);
    }
}
