//! The same input for every run, in the form that the command would get it unmeasured.
//!
//! The form matters: `wc -c` and `tail` read all of a pipe, and next to nothing of a file.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::event::PollFlags;
use rustix::io::{ioctl_fionbio, ioctl_fionread};
use rustix::pipe::{SpliceFlags, tee};

use super::worker::{Leash, Worker, wide_pipe};
use crate::wrong_call::WrongCall;

const MAX_MEBIBYTES: usize = 256;
const CHUNK: usize = 1 << 20;

pub enum Input {
    /// Opened anew for each run, since `--prepare` may make it.
    Named(PathBuf),
    /// A file that is wound back to here.
    Rewound(File, u64),
    /// A terminal or another device, which is passed on as it is.
    Device(File),
    /// A pipe or a socket. During a run its feeder has it.
    Stream(Option<Recording>),
}

pub type Feeder = Worker<io::Result<Recording>>;

impl Input {
    /// The named file, or else our own standard input.
    pub fn open(path: Option<&Path>, may_appear: bool) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::of(io::stdin().as_fd().try_clone_to_owned()?.into())?);
        };
        let opened = match fs::metadata(path) {
            Err(error) if may_appear && error.kind() == io::ErrorKind::NotFound => {
                return Ok(Self::Named(path.into()));
            }
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if found.is_file() => File::open(path).map(|_| Self::Named(path.into())),
            _ => File::open(path).and_then(Self::of),
        };
        Ok(opened.map_err(|error| WrongCall(format!("cannot read {}: {error}", path.display())))?)
    }

    fn of(mut file: File) -> io::Result<Self> {
        let kind = file.metadata()?.file_type();
        Ok(if kind.is_fifo() || kind.is_socket() {
            Self::Stream(Some(Recording {
                source: file,
                bytes: Vec::new(),
                wanted: kind.is_socket(),
                ended: false,
            }))
        } else if kind.is_file() || kind.is_block_device() {
            let start = file.stream_position()?;
            Self::Rewound(file, start)
        } else {
            Self::Device(file)
        })
    }

    /// One run's input. Give its feeder to [`end`](Self::end) afterwards.
    pub fn begin(&mut self) -> Result<(Stdio, Option<Feeder>)> {
        let file = match self {
            Self::Named(path) => {
                File::open(&path).with_context(|| format!("cannot read {}", path.display()))?
            }
            Self::Rewound(file, start) => {
                file.seek(SeekFrom::Start(*start)).and_then(|_| file.try_clone())?
            }
            Self::Device(file) => file.try_clone()?,
            Self::Stream(recording) => {
                let (pipe, feeder) = recording.take().context("the input was lost")?.replay()?;
                return Ok((pipe.into(), Some(feeder)));
            }
        };
        Ok((file.into(), None))
    }

    pub fn end(&mut self, feeder: Option<Feeder>) -> Result<()> {
        match feeder.and_then(|mut feeder| feeder.finish()) {
            Some(Ok(recording)) => *self = Self::Stream(Some(recording)),
            Some(Err(error)) => bail!("cannot give every run the same input: {error}"),
            None => {}
        }
        Ok(())
    }
}

/// What a stream has given so far. It is read only as far as the command needs, since it may never end.
pub struct Recording {
    source: File,
    bytes: Vec<u8>,
    /// Until the command is seen to read, we only peek: in `while read` the stream is the shell's.
    wanted: bool,
    ended: bool,
}

impl Recording {
    fn replay(mut self) -> io::Result<(PipeReader, Feeder)> {
        let (reader, mut writer) = wide_pipe()?;
        ioctl_fionbio(&writer, true)?;
        // What fits goes in before the run. Our own copy of the reading end keeps SIGPIPE away.
        let (sent, ours) = (writer.write(&self.bytes)?, reader.try_clone()?);
        let unfinished = (!self.ended || sent < self.bytes.len()).then_some(writer);
        let feeder = Worker::start(move |leash| {
            unfinished.map_or(Ok(()), |writer| self.feed(writer, &ours, sent, leash)).map(|()| self)
        })?;
        Ok((reader, feeder))
    }

    fn feed(
        &mut self,
        mut pipe: PipeWriter,
        unread: &PipeReader,
        mut sent: usize,
        leash: &Leash,
    ) -> io::Result<()> {
        if !self.wanted {
            sent = self.offer(&pipe, unread, leash)?;
        }
        while self.wanted
            && (sent < self.bytes.len() || !self.ended)
            && leash.wait_for(&pipe, PollFlags::OUT)?
        {
            if sent < self.bytes.len() {
                sent += pipe.write(&self.bytes[sent..])?;
            } else if leash.wait_for(&self.source, PollFlags::IN)? {
                self.record(CHUNK)?;
            }
        }
        Ok(())
    }

    /// Copies the stream's start to `pipe`, and takes it from the stream only if the command reads some.
    fn offer(&mut self, pipe: &PipeWriter, unread: &PipeReader, leash: &Leash) -> io::Result<usize> {
        if !leash.wait_for(&self.source, PollFlags::IN)? {
            return Ok(0);
        }
        let offered = tee(&self.source, pipe, CHUNK, SpliceFlags::NONBLOCK)?;
        let (mut pause, mut running) = (Duration::from_millis(1), true);
        while offered > 0 && ioctl_fionread(unread)? == offered as u64 {
            if !running {
                return Ok(0);
            }
            running = leash.sleep(pause)?;
            pause = Duration::from_millis(100).min(pause * 2);
        }
        self.wanted = true;
        self.record(offered)?;
        Ok(offered)
    }

    /// Takes at most `most` of the bytes that wait in the stream, which is ready: none means that it has ended.
    fn record(&mut self, most: usize) -> io::Result<()> {
        let waiting = most.min(ioctl_fionread(&self.source)? as usize);
        if self.bytes.len() + waiting > MAX_MEBIBYTES << 20 {
            let cause =
                format!("the pipe gave more than {MAX_MEBIBYTES} MiB; put that in a file, and use --input");
            return Err(io::Error::other(cause));
        }
        self.bytes.try_reserve(waiting)?;
        self.ended = (&self.source).take(waiting as u64).read_to_end(&mut self.bytes)? == 0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::process::Command;
    use std::thread;

    use super::*;

    fn piped() -> (Input, PipeReader, PipeWriter) {
        let (reader, writer) = io::pipe().unwrap();
        (Input::of(OwnedFd::from(reader.try_clone().unwrap()).into()).unwrap(), reader, writer)
    }

    fn run(input: &mut Input, script: &str) -> Result<String> {
        let (stdin, feeder) = input.begin()?;
        let printed = Command::new("sh").args(["-c", script]).stdin(stdin).output()?.stdout;
        input.end(feeder)?;
        Ok(String::from_utf8(printed)?.trim().into())
    }

    #[test]
    fn every_run_gets_all_of_a_pipe_even_if_the_first_reads_only_part() {
        let (mut input, _reader, mut writer) = piped();
        thread::spawn(move || {
            (0..500_000).try_for_each(|line| writer.write_all(format!("{line}\n").as_bytes()))
        });
        assert_eq!(run(&mut input, "head -n 1").unwrap(), "0");
        for _ in 0..2 {
            let script = "test -p /dev/stdin && awk '$1 == NR - 1 { n++ } END { print n }'";
            assert_eq!(run(&mut input, script).unwrap(), "500000");
        }
    }

    #[test]
    fn a_pipe_that_the_command_ignores_is_left_alone_and_need_not_end() {
        let (mut input, mut reader, mut writer) = piped();
        run(&mut input, "true").unwrap();
        writer.write_all(b"the shell's").unwrap();
        run(&mut input, "sleep 0.01").unwrap();
        assert_eq!(reader.read(&mut [0; 64]).unwrap(), 11);
    }

    #[test]
    fn an_empty_pipe_ends_at_once_and_an_endless_one_at_the_limit() {
        let (mut input, ..) = piped();
        assert_eq!([(); 2].map(|()| run(&mut input, "wc -c").unwrap()), ["0", "0"]);
        let (mut input, _reader, mut writer) = piped();
        thread::spawn(move || while writer.write_all(&[0; 1 << 16]).is_ok() {});
        assert_eq!(run(&mut input, "head -c 3000000 | wc -c").unwrap(), "3000000");
        assert!(run(&mut input, "wc -c").unwrap_err().to_string().contains("more than 256 MiB"));
    }

    #[test]
    fn a_file_is_wound_back_to_where_it_stood() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"header body").and_then(|()| file.seek(SeekFrom::Start(7))).unwrap();
        let mut input = Input::of(file).unwrap();
        assert_eq!([(); 2].map(|()| run(&mut input, "cat").unwrap()), ["body", "body"]);
    }
}
