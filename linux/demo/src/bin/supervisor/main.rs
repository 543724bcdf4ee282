//! Runs as `init` for `pmuboot exec`: starts the user's program unprivileged, and sends the host what it prints.

#![no_std]
#![no_main]

mod files;
mod random;

use core::arch::asm;
use core::ffi::CStr;
use core::fmt::Write;
use core::ptr;

use pmuboot_demo::linux::file::{File, PIPE_BUF, Ready};
use pmuboot_demo::linux::intercept::{self, Process, Stop};
use pmuboot_demo::linux::process::{self, SIGCHLD, SIGIO};
use pmuboot_demo::linux::{Errno, Result, system};
use pmuboot_demo::message::{self, Kind};
use pmuboot_demo::{NOBODY, job, record};

use self::random::Random;

/// By then the kernel has finished all that it put off. The wait is free: an idle machine's clock jumps.
const SAVE_SECOND: usize = 15;
/// By then the files are unpacked, and a tick has just passed. So no count depends on how long that took.
const START_SECOND: usize = 20;
const BEFORE_NEXT_TICK_MICROSECONDS: usize = 200;

#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    if let Err(Errno(number)) = supervise() {
        let _ = writeln!({ File::STDOUT }, "supervisor: a system call failed with error {number}");
    }
    system::power_off()
}

/// [`job::SAVE_POINT`]. Every run starts here, with its job in the window.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn saved_here() {
    // SAFETY: it does nothing, but the compiler must take it to change any memory.
    unsafe { asm!("nop") }
}

fn supervise() -> Result {
    system::mount(c"proc", c"/proc")?;
    system::mount(c"sysfs", c"/sys")?;
    // A kernel of the user's may have no network and no pseudo-terminals.
    let _ = system::start_loopback();
    let _ = system::mount(c"devpts", c"/dev/pts");
    let console = File::STDOUT.duplicate()?;
    console.make_raw()?;
    // Output then leaves within the program's own `write`, and disturbs nothing that it measures afterwards.
    process::take_priority()?;
    let mut address = [0; 4];
    File::open(job::WINDOW_ADDRESS)?.read(&mut address)?;
    let window = system::map_physical(job::MEMORY, u32::from_le_bytes(address) as usize, job::WINDOW_BYTES)?;
    let listener = intercept::listen()?;
    process::sleep_until(SAVE_SECOND)?;
    // QEMU can lose the timer's next interrupt in a saved machine. To cancel the earliest event makes Linux set it anew.
    process::set_alarm(BEFORE_NEXT_TICK_MICROSECONDS)?;
    saved_here();
    process::set_alarm(0)?;

    send(console, Kind::Resumed, &[])?;
    // SAFETY: it is mapped for good, and the host leaves it alone while the machine runs. These targets make no
    // unaligned access, and neither does Linux to the aligned names and bodies of records.
    let window = unsafe { &mut *window };
    files::unpack(window)?;
    let Some(status) = run(console, listener, window)? else {
        return send(console, Kind::WantsInput, &[]);
    };
    process::kill_all();
    let packed = files::pack(window)? as u32;
    send(console, Kind::Ended, [status, packed].map(u32::to_le_bytes).as_flattened())
}

/// Serves the program until it ends, and gives its `wait` status; or until it reads input that the job lacks.
fn run(console: File, listener: File, window: &[u8]) -> Result<Option<u32>> {
    let given = |kind| record::all(window).find(|record| record.kind == kind).map(|record| record.body);
    let seed = given(record::Kind::Seed).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
    let mut random = Random::new(u64::from_le_bytes(seed))?;

    process::block(&[SIGCHLD, SIGIO])?;
    let (children, readers) = (process::signal_file(SIGCHLD)?, process::signal_file(SIGIO)?);
    let [reader, writer] = File::pipe(NOBODY)?;
    let stdin = File::open(job::INPUT).unwrap_or(reader);
    let mut input = given(record::Kind::Input).map(|input| input.chunks(PIPE_BUF));
    if given(record::Kind::InputReady).is_some() {
        // The program never gets to see it.
        writer.write(b"?")?;
    }
    if input.is_none() {
        writer.signal_readers()?;
    }
    let ([output, stdout], [errors, stderr]) = (File::pipe(NOBODY)?, File::pipe(NOBODY)?);
    let program = process::spawn(|| {
        let (Ok(Errno(number)) | Err(Errno(number))) = start([stdin, stdout, stderr]);
        send(console, Kind::NotStarted, &number.to_le_bytes()).is_ok()
    })?;

    let mut buffer = [0; 4096];
    loop {
        let ready = File::first_ready([
            // First, since `splice` may have passed the made-up byte on to the output.
            (Some(readers), Ready::ToRead),
            (Some(output), Ready::ToRead),
            (Some(errors), Ready::ToRead),
            (input.as_ref().map(|_| writer), Ready::ToWrite),
            (Some(random.device), Ready::ToWrite),
            (Some(listener), Ready::ToRead),
            // Last, so that the program's end follows all of its output.
            (Some(children), Ready::ToRead),
        ])?;
        match ready {
            _ if ready == readers => return Ok(None),
            _ if ready == output => send(console, Kind::Stdout, ready.read(&mut buffer)?)?,
            _ if ready == errors => send(console, Kind::Stderr, ready.read(&mut buffer)?)?,
            _ if ready == writer => match input.as_mut().and_then(Iterator::next) {
                Some(chunk) => writer.write(chunk)?,
                None => input = writer.close().map(|()| None)?,
            },
            _ if ready == random.device => random.refill()?,
            // Either fails only if the process has been killed meanwhile.
            _ if ready == listener => _ = random.serve(listener),
            _ => {
                children.read(&mut buffer)?;
                while let Some((child, status)) = process::reap() {
                    match Stop::of(status) {
                        Some(stop) => _ = random.stopped(Process(child), stop),
                        None if child == program => return Ok(Some(status)),
                        None => {}
                    }
                }
            }
        }
    }
}

/// Becomes the program, or gives the error of `execve`.
#[inline(never)]
fn start(standard_files: [File; 3]) -> Result<Errno> {
    let mut buffer = [0; job::BYTES];
    let command = File::open(job::COMMAND)?.read(&mut buffer)?;
    let mut words = command.split_inclusive(|&byte| byte == 0).flat_map(CStr::from_bytes_with_nul);
    let (folder, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());

    // The environment, a null, the arguments, and more nulls.
    let mut lists = [ptr::null(); job::WORDS];
    let variables = words.clone().take_while(|word| !word.is_empty()).count();
    lists.iter_mut().zip(words).for_each(|(pointer, word)| *pointer = word.as_ptr());
    lists[variables] = ptr::null();

    standard_files.into_iter().enumerate().try_for_each(|(number, file)| file.install_as(number))?;
    process::block(&[])?;
    process::become_user(NOBODY)?;
    process::enter(folder)?;
    process::sleep_until(START_SECOND)?;
    // SAFETY: all pointers are to `buffer`'s strings. The folder and the path took none, so the last is null.
    Ok(unsafe { process::execute(path, &lists[variables + 1..], &lists) })
}

fn send(console: File, kind: Kind, body: &[u8]) -> Result {
    console.write(&message::start(kind, body.len() as u16))?;
    console.write(body)
}
