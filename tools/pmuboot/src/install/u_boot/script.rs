//! U-Boot's `boot.scr`, and the lines that make the usual ones try a wrapped kernel first.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_image::uboot::legacy::{HEADER_BYTES, Legacy};

use crate::install::marks;
use crate::install::plan::Plan;

const AT_HEADER_CRC: usize = 4;
const AT_DATA_BYTES: usize = 12;
const AT_DATA_CRC: usize = 24;
const AT_TYPE: usize = 30;
const TYPE_SCRIPT: u8 = 6;

/// A legacy image that holds one script.
pub struct Script {
    path: PathBuf,
    header: [u8; HEADER_BYTES],
    pub text: Vec<u8>,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = marks::read(path)?.unwrap_or_default();
        let parse = || {
            let (header, data) = bytes
                .split_first_chunk()
                .filter(|_| Legacy::is(&bytes))
                .context("it is not a legacy image")?;
            ensure!(header[AT_TYPE] == TYPE_SCRIPT, "it is not a script");
            let script =
                Self { path: path.into(), header: *header, text: data.get(8..).unwrap_or_default().into() };
            ensure!(script.with(&script.text) == bytes, "it is damaged, or holds more than a script");
            Ok(script)
        };
        parse().with_context(|| format!("cannot edit {}", path.display()))
    }

    pub fn change(&self, text: Vec<u8>, plan: &mut Plan) {
        plan.edit_inside(
            self.path.clone(),
            [self.with(&self.text), self.with(&text)],
            [self.text.clone(), text],
        );
    }

    /// The file with another text. Its time and name stay, so that the old text gives the old file.
    fn with(&self, text: &[u8]) -> Vec<u8> {
        // A list of lengths, which ends with 0, comes first.
        let data = [&(text.len() as u32).to_be_bytes(), &[0; 4], text].concat();
        let mut header = self.header;
        for (at, value) in
            [(AT_HEADER_CRC, 0), (AT_DATA_BYTES, data.len() as u32), (AT_DATA_CRC, crc32fast::hash(&data))]
        {
            header[at..][..4].copy_from_slice(&value.to_be_bytes());
        }
        let crc = crc32fast::hash(&header);
        header[AT_HEADER_CRC..][..4].copy_from_slice(&crc.to_be_bytes());
        [&header, data.as_slice()].concat()
    }
}

/// Each line without the space around it, with where it starts and where the next does.
fn lines(text: &[u8]) -> impl Iterator<Item = (usize, usize, String)> {
    marks::lines(text).into_iter().scan(0, |at, line| {
        let start = std::mem::replace(at, *at + line.len());
        Some((start, *at, String::from_utf8_lossy(line).trim().to_owned()))
    })
}

/// For flash-kernel's generic script: where its `preboot.d` goes, our lines, and the kernel's version.
pub fn flash_kernel_addition(text: &[u8]) -> Option<(usize, Vec<String>, String)> {
    let value = |name: &str| {
        lines(text).find_map(|(.., line)| Some(line.strip_prefix(&format!("setenv {name} "))?.to_owned()))
    };
    value("partition").and(value("fdtpath"))?;
    let version = value("fk_kvers")?.trim_matches('\'').to_owned();
    let (at, ..) = lines(text).find(|(.., line)| line.contains("${fk_image_locations}"))?;
    let disk = "${devtype} ${devnum}:${partition}";
    let body = vec![
        format!("if test -e {disk} ${{prefix}}pmuboot-${{fk_kvers}}; then"),
        format!("  if load {disk} ${{kernel_addr_r}} ${{prefix}}pmuboot-${{fk_kvers}}; then"),
        format!("    if load {disk} ${{fdt_addr_r}} ${{prefix}}${{fdtpath}}; then"),
        format!("      if load {disk} ${{ramdisk_addr_r}} ${{prefix}}initrd.img-${{fk_kvers}}; then"),
        "        booti ${kernel_addr_r} ${ramdisk_addr_r}:${filesize} ${fdt_addr_r}".into(),
        "      fi".into(),
        "    fi".into(),
        "  fi".into(),
        "fi".into(),
    ];
    Some((at, body, version))
}

/// For a script with one line that loads the kernel `stock`: the place after that line, and lines that load
/// `wrapped` over it.
pub fn image_addition(text: &[u8], stock: &str, wrapped: &str) -> Option<(usize, Vec<String>)> {
    let mut loads = lines(text).filter_map(|(_, end, line)| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [command, interface, device, address, file] = words[..] else { return None };
        let folder =
            file.strip_suffix(stock).filter(|folder| folder.is_empty() || folder.ends_with(['/', '}']))?;
        let body = vec![
            format!("if test -e {interface} {device} {folder}{wrapped}; then"),
            format!("\t{command} {interface} {device} {address} {folder}{wrapped} || {line}"),
            "fi".into(),
        ];
        (command.ends_with("load") && text[end - 1] == b'\n').then_some((end, body))
    });
    loads.next().filter(|_| loads.next().is_none())
}

/// Whether a file in /boot is a kernel, and not a copy that some tool kept.
pub fn is_kernel(name: &str) -> bool {
    name.starts_with("vmlinuz-") && ![".dpkg-", ".old", ".bak", ".sig"].iter().any(|kept| name.contains(kept))
}

/// A key that sorts 6.1.0-9 before 6.1.0-10, and both before 6.12.
pub fn version_order(name: &str) -> Vec<(u64, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (String::from_utf8_lossy(run).parse().unwrap_or(0), run.into())).collect()
}
