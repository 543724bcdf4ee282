//! The process beside the program: follows its threads and children until the last has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use super::direct::Permission;
use super::ptrace::{self, Event, Tracee};
use super::source::Source;
use super::thread::{Shared, Thread, Trouble};
use super::virtual_pmu::VirtualPmu;
use crate::signals::Ticker;

/// The exit status of a program that cannot be given right counts.
pub const NOT_SERVED: u8 = 125;
/// How often direct readers are checked.
const ROUND: Duration = Duration::from_millis(50);
/// How long a new thread waits for word from its parent, which may have been killed.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub verbose: bool,
    pub trap: bool,
}

pub struct Tracer {
    shared: Shared,
    /// The process that our caller waits for, until it has ended.
    main: Option<Tracee>,
    /// Where its program started.
    entry: u64,
    threads: BTreeMap<Tracee, Thread>,
    /// New threads that were seen before their parents' events, and since when.
    early: BTreeMap<Tracee, Instant>,
    /// The program is being ended.
    refused: bool,
    /// Runs while there is something to check, with the time of the last round.
    rounds: Option<(Ticker, Instant)>,
}

impl Tracer {
    pub fn new(main: Tracee, source: Source, Settings { verbose, trap }: Settings) -> Self {
        Self {
            shared: Shared {
                source,
                permission: Permission::default(),
                verbose,
                trap,
                said: BTreeSet::new(),
                with_events: None,
            },
            main: Some(main),
            entry: 0,
            threads: BTreeMap::new(),
            early: BTreeMap::new(),
            refused: false,
            rounds: None,
        }
    }

    pub fn serve(mut self) {
        let mut events = Vec::new();
        loop {
            match ptrace::next_event(true) {
                Ok(event) => events.extend(event),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(_) => break,
            }
            // The kernel reports the oldest thread first, so two that trap all the time could starve a third.
            while self.threads.len() > 2
                && events.last().is_some_and(|&(_, event)| event != Event::Dead)
                && let Ok(Some(event)) = ptrace::next_event(false)
            {
                events.push(event);
            }
            for (tracee, event) in events.drain(..) {
                if let Err(trouble) = self.handle(tracee, event) {
                    self.refuse(trouble);
                    if self.refused {
                        self.end(tracee, event);
                    }
                }
            }
            self.make_a_round();
        }
        self.shared.permission.give_back(&self.shared.source);
    }

    fn handle(&mut self, tracee: Tracee, event: Event) -> Result<(), Trouble> {
        match (event, self.threads.get_mut(&tracee)) {
            (Event::Dead, _) => self.bury(tracee),
            _ if self.refused => self.end(tracee, event),
            (Event::Signal(signal), Some(thread)) => {
                thread.on_signal(signal, &mut self.shared)?;
                if thread.is_direct() {
                    self.start_rounds();
                }
            }
            (Event::Signal(signal), None) => tracee.resume(signal),
            (Event::Spawned, parent) => {
                let pmu = parent.map(Thread::bequeath);
                self.adopt(tracee.other()?, pmu);
                tracee.resume(0);
            }
            (Event::Executed, _) => {
                let pmu = self.threads.remove(&tracee.other()?).map(|mut thread| thread.bequeath());
                self.adopt(tracee, pmu.map(VirtualPmu::for_a_new_program));
                if self.main == Some(tracee) {
                    self.entry = tracee.registers()?.pc();
                }
                tracee.resume(0);
            }
            (Event::Exiting, _) => {
                let checked =
                    self.threads.remove(&tracee).map(|mut thread| thread.check(&self.shared.source));
                // The end of a container's first process is ours too.
                if tracee == Tracee(1) {
                    self.shared.permission.give_back(&self.shared.source);
                }
                checked.transpose()?;
                tracee.resume(0);
            }
            (Event::Paused | Event::Suspended, None) if self.main != Some(tracee) => {
                self.early.insert(tracee, Instant::now());
                self.start_rounds();
            }
            (Event::Suspended, _) => tracee.listen(),
            (Event::Paused, Some(thread)) => thread.resume(),
            (Event::Paused, None) => tracee.resume(0),
        }
        Ok(())
    }

    fn adopt(&mut self, tracee: Tracee, pmu: Option<VirtualPmu>) {
        let source = &self.shared.source;
        let pmu = pmu.unwrap_or_else(|| VirtualPmu::new(source.is_pmuv3()));
        let Some(thread) = Thread::new(tracee, pmu, source) else {
            self.early.remove(&tracee);
            return;
        };
        self.threads.insert(tracee, thread);
        if self.early.remove(&tracee).is_some() {
            // It stops again at once, and then says whether job control holds it.
            tracee.interrupt();
            tracee.resume(0);
        }
    }

    /// Our caller learns of the program's end only when we reap it, and by then the machine is as it was.
    fn bury(&mut self, tracee: Tracee) {
        self.threads.remove(&tracee);
        self.early.remove(&tracee);
        if self.main.take_if(|main| *main == tracee).is_some() {
            if self.refused || !self.threads.values().any(Thread::is_direct) {
                self.shared.permission.give_back(&self.shared.source);
            }
            // Whoever reads the program's errors must not wait for the daemons that it leaves.
            if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
                let _ = rustix::stdio::dup2_stderr(null);
            }
        }
        tracee.reap();
    }

    fn start_rounds(&mut self) {
        self.rounds.get_or_insert_with(|| (Ticker::start(ROUND), Instant::now()));
    }

    fn make_a_round(&mut self) {
        let Some((_, last)) = self.rounds.as_mut().filter(|(_, last)| last.elapsed() > ROUND / 2) else {
            return;
        };
        *last = Instant::now();
        if let Err(trouble) =
            self.threads.values_mut().try_for_each(|thread| thread.check(&self.shared.source))
        {
            self.refuse(trouble);
        }
        while let Some((&orphan, _)) = self.early.iter().find(|(_, since)| since.elapsed() > PATIENCE) {
            self.adopt(orphan, None);
        }
        if self.early.is_empty() && !self.threads.values().any(Thread::is_direct) {
            self.rounds = None;
            self.shared.permission.give_back(&self.shared.source);
        }
    }

    /// Ends the whole program rather than give it a wrong count.
    fn refuse(&mut self, trouble: Trouble) {
        let Trouble::Refused(refusal) = trouble else { return };
        if std::mem::replace(&mut self.refused, true) {
            return;
        }
        let all = self.threads.keys().chain(self.early.keys());
        let (own, others): (Vec<Tracee>, Vec<_>) = all.partition(|tracee| self.is_main(**tracee));
        own.into_iter().for_each(Tracee::interrupt);
        let _ = io::stderr().write_all(format!("pmuctl: {refusal}\n").as_bytes());
        others.into_iter().for_each(Tracee::kill);
    }

    fn is_main(&self, tracee: Tracee) -> bool {
        self.main.is_some_and(|main| tracee.is_thread_of(main))
    }

    fn end(&self, tracee: Tracee, event: Event) {
        if event == Event::Exiting {
            tracee.resume(0);
        } else if !self.is_main(tracee) || event == Event::Executed {
            tracee.kill();
        } else if let Err(Trouble::Refused(_)) =
            tracee.exit_with(NOT_SERVED, self.entry).map_err(Trouble::from)
        {
            tracee.kill();
        }
    }
}
