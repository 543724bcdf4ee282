//! The machine: one core, whose clocks follow its instructions. It is booted once and saved, and every run, even the
//! first, starts from the saved state.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use object::{Object, ObjectSymbol};
use pmuboot_boards::Board;
use pmuboot_demo::job::{SAVE_POINT, WINDOW_BYTES};
use pmuboot_image::files::MIB;
use pmuboot_image::kernel;
use sha2::{Digest, Sha256};

use super::control::{self, Running};
use super::cpu::Cpu;
use super::job::Job;
use super::plugin::Plugin;
use super::relay::{Outcome, Relay};
use super::saved::Saved;
use super::{ending, root};
use crate::firmware;
use crate::initramfs::guest_program;
use crate::machine::{self, EmulatedBoard, Guest};
use crate::options::OptionArgs;
use crate::qemu::{self, Qemu};

/// Where `virt` has its memory.
const RAM_MEBIBYTE: u64 = 1024;

const COMMAND_LINE: [&str; 5] = [
    "console=ttyAMA0 loglevel=1 panic=-1",
    // The same addresses every time.
    "nokaslr norandmaps",
    // What would only make the boot longer.
    "cryptomgr.notests mitigations=off",
    // Where the PMU is also perf's, the program may use perf.
    "sysctl.kernel.perf_event_paranoid=1",
    // A name that resolves.
    "sysctl.kernel.hostname=localhost",
];

pub struct Emulation<'a> {
    board: &'static Board,
    options: &'a OptionArgs,
    cpu: &'a Cpu,
    guest: Guest,
    /// Which QEMU.
    program: PathBuf,
    /// The versions, for people.
    pub qemu: String,
    pub kernel: String,
}

/// A program's end.
pub struct Ended {
    /// As `wait` gives it.
    pub status: u32,
    /// The files that it left.
    pub records: Vec<u8>,
}

impl<'a> Emulation<'a> {
    pub fn new(cpu: &'a Cpu, options: &'a OptionArgs, kernel: Option<&Path>) -> Result<Self> {
        let board = cpu.board(options.share);
        let program = EmulatedBoard::program(&firmware::for_board(board, options)?)?;
        let qemu = machine::qemu_version(&program)?;
        let mut guest = Guest::of_kernel(kernel, board.core)?;
        ensure!(kernel::is_linux(&guest.kernel), "the kernel is not Linux");
        let kernel =
            format!("{} ({})", release(&guest.kernel).unwrap_or("Linux"), fingerprint(&guest.kernel));
        // A 32-bit core has none of the features.
        if board.core.is_armv8() {
            cpu.hide_from(&mut guest.kernel).context("cannot hide features from this kernel")?;
        }
        Ok(Self { board, options, cpu, guest, program, qemu, kernel })
    }

    /// Runs the job to its end, again if it then has more input.
    pub fn run(&self, job: &mut Job, plugin: Option<&Plugin>) -> Result<Ended> {
        let (mut relay, mut may_be_cached) = (Relay::default(), true);
        loop {
            // Files take memory, and what the program writes takes more. In steps, so that small changes move nothing.
            let mebibytes = 1024 + 2 * (job.bytes()? / MIB / 64 * 64);
            let key = self.key(mebibytes)?;
            let cached = may_be_cached.then(|| Saved::read(&key)).flatten();
            let is_cached = cached.is_some();
            let saved = cached.map_or_else(|| self.boot(mebibytes).inspect(|saved| saved.keep(&key)), Ok)?;

            let (mut qemu, mut memory) = self.machine(mebibytes, false)?;
            let state = saved.restore(&memory)?;
            memory.seek(SeekFrom::Start(mebibytes * MIB))?;
            job.write(&memory)?;
            plugin.map(|plugin| plugin.attach(&mut qemu, &self.qemu)).transpose()?;
            qemu.args(["-incoming", "defer", "-seed", &job.seed.to_string()]);
            let (mut running, mut log) = (Running::start(qemu, true)?, Vec::new());
            let console = running.child.stdout.take().context("QEMU has no output")?;
            let refusal = running.load(state).err();
            let outcome = match refusal {
                None => relay.follow(console, &job.input, &mut log)?,
                Some(_) => Outcome::Stopped { has_resumed: false },
            };
            match outcome {
                Outcome::Ended { status, packed } => {
                    plugin.map(|_| running.quit()).transpose()?;
                    let mut records = vec![0; packed];
                    memory.read_exact_at(&mut records, mebibytes * MIB)?;
                    return Ok(Ended { status, records });
                }
                Outcome::WantsInput => {
                    drop(running);
                    job.input = job.input.wanted()?;
                }
                Outcome::NotStarted(errno) => return Err(ending::not_started(errno, &self.cpu.to_string())),
                // Another build of QEMU may call itself the same.
                Outcome::Stopped { has_resumed: false } if is_cached => may_be_cached = false,
                Outcome::Stopped { .. } => {
                    return Err(running.failure(
                        "the machine stopped before the program's end",
                        log,
                        refusal,
                    ));
                }
            }
        }
    }

    /// Boots Linux, and saves the machine at the same instruction every time.
    fn boot(&self, mebibytes: u64) -> Result<Saved> {
        let supervisor = object::File::parse(guest_program!("supervisor", self.board.core))?;
        let save_point = supervisor.symbol_by_name(SAVE_POINT).context("the supervisor has no symbols")?;
        let (mut qemu, memory) = self.machine(mebibytes, true)?;
        let debugger = control::connect(&mut qemu, "debugger")?;
        qemu.args(["-S", "-gdb", "chardev:debugger", "-seed", "1"]);
        let mut running = Running::start(qemu, false)?;
        match control::run_to(&debugger, save_point.address()).and_then(|()| running.save()) {
            Ok(state) => Saved::new(&state, &memory, mebibytes * MIB),
            Err(cause) => Err(running.failure("the machine did not boot", Vec::new(), Some(cause))),
        }
    }

    /// QEMU, and the machine's memory: so much for Linux, then the window.
    fn machine(&self, mebibytes: u64, boots: bool) -> Result<(Qemu, File)> {
        let (initrd, command_line, arguments) = self.settings(mebibytes)?;
        let board = EmulatedBoard::on(&self.program, firmware::for_board(self.board, self.options)?)?;
        let mut qemu = if boots {
            board.booting(Guest { initrd: Some(initrd), command_line, ..self.guest.clone() })?
        } else {
            board.resuming()?
        };
        let (memory, bytes) = (qemu::file_with(&[])?, mebibytes * MIB + WINDOW_BYTES as u64);
        memory.set_len(bytes)?;
        let file = qemu.pass(memory.try_clone()?)?;
        qemu.args([
            "-object",
            &format!("memory-backend-file,id=ram,share=on,size={bytes},mem-path=/dev/fd/{file}"),
        ]);
        qemu.args(["-M", "memory-backend=ram", "-m", &format!("{}M", bytes / MIB)]);
        qemu.args(arguments);
        Ok((qemu, memory))
    }

    /// The initramfs, the kernel's command line, and arguments for QEMU.
    fn settings(&self, mebibytes: u64) -> Result<(Vec<u8>, String, Vec<String>)> {
        let timing = ["-icount", "shift=0,sleep=off", "-rtc", "base=2026-01-01,clock=vm"];
        Ok((
            root::base(self.board.core, (RAM_MEBIBYTE + mebibytes).try_into()?)?,
            // Less, because Linux makes up for what a monitor at EL2 reserves with what follows.
            format!("{} rdinit={} mem={}M", COMMAND_LINE.join(" "), root::SUPERVISOR, mebibytes - 2),
            ["-cpu", &self.cpu.option(), "-smp", "1"].into_iter().chain(timing).map(Into::into).collect(),
        ))
    }

    /// Names all that a saved machine depends on.
    fn key(&self, mebibytes: u64) -> Result<String> {
        let (initrd, command_line, arguments) = self.settings(mebibytes)?;
        let firmware = firmware::for_board(self.board, self.options)?.to_bytes();
        let machine = self.board.qemu.map(|qemu| qemu.machine);
        let words = (env!("CARGO_PKG_VERSION"), &self.qemu, &self.kernel, self.cpu.to_string(), machine);
        let words = format!("{words:?} {command_line} {arguments:?}");
        Ok(fingerprint(&[words.as_bytes(), &firmware, &initrd].concat()))
    }
}

/// The start of a file's SHA-256.
pub fn fingerprint(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `None` for a zImage, which is compressed.
fn release(kernel: &[u8]) -> Option<&str> {
    const BANNER: &[u8] = b"Linux version ";
    let after = memmem::find_iter(kernel, BANNER).map(|at| &kernel[at + BANNER.len()..]);
    let mut words = after.filter_map(|rest| str::from_utf8(rest.split(|&byte| byte == b' ').next()?).ok());
    words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()))
}
