//! U-Boot's commands that start the stage and apply the overlay, and the files that they load.
//!
//! They are kept in variables, so that uEnv.txt and a script hold the same ones. Whoever runs them first sets
//! `pmuboot_disk` and `pmuboot_folder` to where the files are.

use anyhow::Result;
use pmuboot_boards::Board;
use pmuboot_boards::stage::Overlay;
use pmuboot_image::ti::overlay::{self, SEAL};
use pmuboot_image::uboot::legacy::Legacy;

use crate::error::refuse;
use crate::job::{Job, Site};
use crate::plan::Plan;

// Memory that the commands use. TI's U-Boots keep a script below it, and load everything else above.
const CHECKSUM: u32 = 0x8010_0000;
const OVERLAY: u32 = 0x8011_0000;
/// Applying an overlay destroys it.
const OVERLAY_COPY: u32 = 0x8012_0000;
const STAGE_FILE: u32 = 0x8013_0000;
const STAGE: u32 = 0x8014_0000;
const TREE_COPY: u32 = 0x8018_0000;
const END: u32 = 0x8020_0000;

/// U-Boot deletes it, and runs the commands of a trial only if it could.
pub const TRIAL: &str = "pmuboot.try";
/// Sets where the files are, in a script. An old U-Boot runs one from the card's first partition, and says nothing.
pub const BESIDE_SCRIPT: &str = "if test -n \"${distro_bootpart}\"; then \
    setenv pmuboot_disk ${devtype} ${devnum}:${distro_bootpart}; setenv pmuboot_folder ${prefix}; \
    else setenv pmuboot_disk mmc 0:1; setenv pmuboot_folder /; fi";

pub fn stage_name(board: &Board) -> String {
    format!("pmuboot-{}.img", board.name)
}

pub fn overlay_name(overlay: &Overlay) -> String {
    format!("pmuboot-{}", overlay.name)
}

/// Runs the stage in `folder`, or fails. `bootm` tests its checksum and cleans the cache, and `go` does neither.
pub fn start_stage(board: &Board, disk: &str, folder: &str) -> String {
    format!(
        "load {disk} {STAGE_FILE:#x} {folder}{} && bootm start {STAGE_FILE:#x} && bootm loados && go {STAGE:#x}",
        stage_name(board)
    )
}

/// The variables that [`call`] needs, by name. `first` is tried first; a later kernel may need another overlay.
pub fn variables(board: &Board, first: &'static Overlay) -> [(&'static str, String); 3] {
    let (disk, folder, tree) = ("${pmuboot_disk}", "${pmuboot_folder}", "${pmuboot_tree}");
    // On a copy, because an overlay that does not fit destroys the tree.
    let fits = [
        format!("load {disk} {OVERLAY:#x} {folder}${{pmuboot_overlay}}"),
        format!("crc32 {OVERLAY:#x} ${{filesize}} {CHECKSUM:#x}"),
        format!("itest.l *{CHECKSUM:#x} == {SEAL:#x}"),
        format!("cp.b {OVERLAY:#x} {OVERLAY_COPY:#x} ${{filesize}}"),
        format!("fdt addr {tree}"),
        format!("fdt move {tree} {TREE_COPY:#x} {:#x}", END - TREE_COPY),
        format!("fdt apply {OVERLAY_COPY:#x}"),
    ];
    let start = format!(
        "{} && fdt addr {tree} && fdt resize 0x1000 && fdt apply {OVERLAY:#x}",
        start_stage(board, disk, folder)
    );

    let others = overlay::of(board).filter(|other| other.name != first.name);
    let attempt = |overlay| {
        format!(
            "setenv pmuboot_overlay {} && run pmuboot_fits; then run pmuboot_start;",
            overlay_name(overlay)
        )
    };
    let attempts = [first].into_iter().chain(others).map(attempt).collect::<Vec<_>>().join(" elif ");
    // Scripts pass `filesize` as the initrd's size, and `fdt move` changes `fdtaddr`.
    let all = format!(
        "setenv pmuboot_size ${{filesize}}; if {attempts} fi; fdt addr {tree}; setenv filesize ${{pmuboot_size}}"
    );
    [("pmuboot_fits", fits.join(" && ")), ("pmuboot_start", start), ("pmuboot", all)]
}

/// Runs the commands on the tree at `tree`, unless that or one of `others` lies in their memory. With `trial`,
/// the disk and name of [`TRIAL`], they run once.
pub fn call(tree: &str, others: &[&str], trial: Option<&str>) -> String {
    let is_clear = others.iter().chain([&tree]).map(|address| format!("itest {address} -ge {END:#x}"));
    let is_due = trial.map(|file| format!("test -e {file} && fatrm {file}"));
    let conditions = is_clear.chain(is_due).collect::<Vec<_>>().join(" && ");
    format!("if {conditions}; then setenv pmuboot_tree {tree}; run pmuboot; fi")
}

pub fn add_stage(job: &Job, plan: &mut Plan) -> Result<()> {
    let (site, code) = (job.site, job.firmware()?.to_bytes());
    let image = Legacy { name: "pmuboot".into(), time: 0, load: STAGE, entry: STAGE, data: &code };
    plan.write(site.folder.place(&stage_name(site.board))?, image.to_standalone()?);
    Ok(())
}

pub fn add_overlays(site: &Site, plan: &mut Plan) -> Result<()> {
    for overlay in overlay::of(site.board) {
        plan.write(site.folder.place(&overlay_name(overlay))?, overlay::sealed(overlay));
    }
    Ok(())
}

pub fn remove_files(site: &Site, plan: &mut Plan) -> Result<()> {
    for name in overlay::of(site.board).map(overlay_name).chain([stage_name(site.board)]) {
        plan.remove(site.folder.place(&name)?);
    }
    Ok(())
}

/// How to get the stock boot back, where the commands start the stage.
pub fn recovery(site: &Site) -> String {
    format!("delete {} from its boot folder", stage_name(site.board))
}

/// Refuses `--try`, where U-Boot could not end the trial.
pub fn refuse_trial(job: &Job) -> Result<()> {
    if job.once {
        refuse!(
            Lasting,
            "--try needs boot.scr or uEnv.txt, and a mounted FAT partition that U-Boot can write to"
        );
    }
    Ok(())
}
