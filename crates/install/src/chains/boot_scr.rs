//! U-Boot's `boot.scr`, and the lines that make the usual ones try a wrapped kernel first.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_image::uboot::legacy::{HEADER_BYTES, Legacy};

use crate::chain::{Chain, Layout, Outcome};
use crate::folder::Folder;
use crate::job::{Job, Site};
use crate::marked;
use crate::plan::Plan;
use crate::record::{Entry, Record};
use pmuboot_boards::{Board, armv8_el2};

const AT_HEADER_CRC: usize = 4;
const AT_DATA_BYTES: usize = 12;
const AT_DATA_CRC: usize = 24;
const AT_TYPE: usize = 30;
const TYPE_SCRIPT: u8 = 6;

const SCRIPT: &str = "boot.scr";
/// What Armbian's users make the script from.
const SCRIPT_SOURCE: &str = "boot.cmd";
/// flash-kernel puts this into each script that it makes.
const PREBOOT: &str = "/etc/flash-kernel/preboot.d/pmuboot";

pub struct BootScript;

impl Layout for BootScript {
    fn name(&self) -> &'static str {
        "U-Boot's script"
    }

    fn serves(&self, board: &Board) -> bool {
        board.name == armv8_el2::BOARD.name
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot", "/boot/firmware"]
    }

    fn check(&self, folder: &Folder) -> Result<()> {
        ensure!(folder.find(SCRIPT)?.is_some(), "{} has no {SCRIPT}", folder.root().display());
        Ok(())
    }

    fn admit(&self, site: &Site, _share: bool) -> Result<()> {
        site.admit_at_el2()
    }
}

impl Chain for BootScript {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        let (site, marks) = (job.site, job.site.marks());
        let script = Script::read(&site.folder.place(SCRIPT)?)?;
        let own = marks.cut(&script.text)?.unwrap_or_default();
        let (at, body, stock, copy) = match flash_kernel_addition(&own) {
            Some((at, body, version)) => {
                site.root().inspect(|root| plan.add_to(root, PREBOOT, &marks.around(&body, "", "\n")));
                (at, body, format!("vmlinuz-{version}"), format!("pmuboot-{version}"))
            }
            None => {
                let addition = image_addition(&own, "Image", "Image.pmuboot");
                let (at, body) =
                    addition.context("boot.scr is neither flash-kernel's script nor one like Armbian's")?;
                (at, body, "Image".into(), "Image.pmuboot".into())
            }
        };
        let stock = site.folder.place(&stock)?;
        plan.write(site.folder.place(&copy)?, job.wrap(pmuboot_image::kernel::read(&stock)?, &stock)?);
        script.change(marks.insert(&own, at, &body), plan);
        Ok(Outcome::following(format!("delete {copy} from its boot folder"), vec![Entry::file(copy)?]))
    }

    fn withdraw(&self, site: &Site, _record: &Record, plan: &mut Plan) -> Result<()> {
        let marks = site.marks();
        site.root().inspect(|root| plan.remove_from(root, PREBOOT));
        marks.set(site.folder.place(SCRIPT_SOURCE)?, None, plan)?;
        // flash-kernel keeps the script before the last.
        for name in [SCRIPT, "boot.scr.bak"] {
            // One that we cannot read is one that we have not edited.
            if let Some(path) = site.folder.find(name)?
                && let Ok(script) = Script::read(&path)
                && let Some(text) = marks.cut(&script.text)?.filter(|text| *text != script.text)
            {
                script.change(text, plan);
            }
        }
        Ok(())
    }
}

/// A legacy image that holds one script.
pub struct Script {
    path: PathBuf,
    header: [u8; HEADER_BYTES],
    pub text: Vec<u8>,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = marked::read(path)?.unwrap_or_default();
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
    marked::lines(text).into_iter().scan(0, |at, line| {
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
