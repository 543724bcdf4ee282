//! Starts the tracer, as a child that this process and the program that it becomes do not notice.

use std::ffi::{CStr, c_long};
use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use rustix::process::{self, PTracer, Pid, Resource};

use super::ptrace::Tracee;
use super::source::Source;
use super::tracer::{Settings, Tracer};
use crate::cpus;
use crate::refusal::{self, Refusal};

/// As `ps` shows it.
pub const NAME: &CStr = c"pmuctl-tracer";

/// Returns once the calling process is traced.
pub fn tracer(source: Source, settings: Settings) -> Result<(), Refusal> {
    let failed = |error| Refusal::unexpected("start the tracer", error);
    let (mut ours, theirs) = UnixStream::pair().map_err(failed)?;
    let main = Tracee(process::getpid().as_raw_nonzero().get());
    // SAFETY: with no flags this is `fork`, and pmuctl has one thread, so the child inherits no held lock.
    // Without an exit signal, the child is hidden from the program's `wait`.
    let child =
        match unsafe { libc::syscall(libc::SYS_clone, 0 as c_long, 0_usize, 0_usize, 0_usize, 0_usize) } {
            -1 => return Err(failed(io::Error::last_os_error())),
            pid => Pid::from_raw(pid as _),
        };
    let Some(child) = child else {
        drop(ours);
        if attach(main, theirs).is_ok() {
            Tracer::new(main, source, settings).serve();
        }
        // SAFETY: ends the child without running what is its parent's to run.
        unsafe { libc::_exit(0) }
    };
    drop(theirs);
    // Yama lets a child trace its parent only by invitation. Without Yama the call fails, and is not needed.
    let _ = process::set_ptracer(PTracer::ProcessID(child));
    let mut errno = [0];
    ours.write_all(&errno).and_then(|()| ours.read_exact(&mut errno)).map_err(failed)?;
    if errno == [0] {
        return Ok(());
    }
    // SAFETY: the status may be left out.
    unsafe { libc::waitpid(child.as_raw_nonzero().get(), std::ptr::null_mut(), libc::__WALL) };
    Err(refusal::not_traceable(&io::Error::from_raw_os_error(errno[0].into())))
}

fn attach(main: Tracee, mut parent: UnixStream) -> io::Result<()> {
    step_aside(parent.as_raw_fd());
    parent.read_exact(&mut [0])?;
    let seized = main.seize();
    parent.write_all(&[seized.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0) as u8])?;
    seized
}

/// Leaves the program's terminal, signals, files, folder and cores to the program.
fn step_aside(kept: libc::c_int) {
    let _ = process::setsid();
    let _ = process::chdir("/");
    let _ = rustix::thread::set_name(NAME);
    cpus::unpin();
    let mut files = process::getrlimit(Resource::Nofile);
    files.current = files.maximum;
    let _ = process::setrlimit(Resource::Nofile, files);

    let listed = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<libc::c_int> = listed.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: this process owns no descriptor but `kept`, and uses no stream but standard error. A zeroed set is
    // valid. We end when the program does, and must then tidy up, so only the tracer's own timer gets through.
    unsafe {
        for file in open.into_iter().filter(|file| ![kept, libc::STDERR_FILENO].contains(file)) {
            libc::close(file);
        }
        let mut blocked = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGALRM);
        // Blocked, it would be queued at each stop of a tracee. Unblocked, it is dropped.
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        libc::sigprocmask(libc::SIG_SETMASK, &blocked, std::ptr::null_mut());
        libc::signal(libc::SIGALRM, libc::SIG_IGN);
    }
}
