//! Whether `pmuctl run` would serve a program here, found out by doing what it does.

use rustix::thread::sched_getcpu;
use serde::{Deserialize, Serialize};

use super::direct::Permission;
use super::launch;
use super::source::Source;
use super::tracer::Settings;
use crate::isolate;
use crate::refusal::Refusal;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readiness {
    /// perf counts for this user, which is all that the library and `pmuctl stat` need.
    pub perf_counts: bool,
    pub refusal: Option<Refusal>,
    /// What the counts cover.
    pub coverage: Option<String>,
    /// Why every read would trap.
    pub trapped_because: Option<String>,
    /// Why events would be refused, though cycles count.
    pub events_refusal: Option<Refusal>,
}

impl Readiness {
    /// This opens a perf event, which takes the PMU from a monitor or the module.
    pub fn now() -> Self {
        let refused = |refusal| Self { refusal: Some(refusal), ..Self::default() };
        let attempt = || {
            Source::find().map_or_else(refused, |source| Self {
                perf_counts: true,
                coverage: Some(source.coverage().into()),
                trapped_because: Permission::obstacle(&source).map(String::from),
                events_refusal: source.check_events().err(),
                refusal: launch::tracer(source, Settings::default()).err(),
            })
        };
        isolate::on_cpu(sched_getcpu(), attempt)
            .unwrap_or_else(|failure| refused(Refusal::unexpected("try perf", failure)))
    }
}
