//! Values that belong to a thread, on Linux. Stable Rust has thread-local storage only in `std`.
//!
//! A [`Pmu`](crate::Pmu) cannot own the kernel's files: C callers never close one, and may copy it, pass it to
//! another thread, or fork.

use core::cell::{Cell, RefCell, UnsafeCell};
use core::ffi::c_void;
use core::fmt;
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

const NOBODY: usize = 0;

/// One thread's value. A slot is never unmapped, and is all zeros when it is new and in a child of `fork`.
struct Slot<T> {
    next: AtomicPtr<Slot<T>>,
    /// The [`thread_pointer`] of the one thread that may touch `tenancy`, which is valid unless this is `NOBODY`.
    owner: AtomicUsize,
    tenancy: UnsafeCell<MaybeUninit<Tenancy<T>>>,
}

// SAFETY: all but the atomics are touched by the owner alone, and no two live threads have one thread pointer.
unsafe impl<T> Sync for Slot<T> {}

struct Tenancy<T> {
    process: libc::pid_t,
    /// Thread pointers are inherited and used again, which the kernel's number for the thread shows.
    thread: libc::pid_t,
    value: RefCell<T>,
}

impl<T> Slot<T> {
    #[inline(always)]
    fn own(&self) -> Option<&Tenancy<T>> {
        // SAFETY: the caller is the owner, and filled the tenancy when it became so.
        (self.owner.load(Relaxed) == thread_pointer())
            .then(|| unsafe { (*self.tenancy.get()).assume_init_ref() })
    }

    /// Frees the slot, if it is the caller's and not in use.
    fn vacate(&self) {
        let Some(tenancy) = self.own().filter(|tenancy| tenancy.value.try_borrow_mut().is_ok()) else {
            return;
        };
        // SAFETY: the caller is the owner, and nothing borrows the value. What a parent process opened is left
        // alone, since the child may have given those numbers to other files.
        unsafe {
            if tenancy.process == libc::getpid() {
                (*self.tenancy.get()).assume_init_drop();
            }
        }
        self.owner.store(NOBODY, Release);
    }
}

/// Where a thread last found its value.
pub(crate) struct Hint<T: 'static>(Cell<Option<&'static Slot<T>>>);

impl<T> Hint<T> {
    /// Looks at the value with no system call. It may be that of a thread that has ended.
    ///
    /// # Safety
    ///
    /// `look` does not call [`PerThread::with`]. A guard against that would show in every direct sample.
    #[inline(always)]
    pub unsafe fn peek<R>(&self, look: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        // SAFETY: only `with` and the thread's end change the value, and neither comes before `look` returns.
        look(unsafe { self.0.get()?.own()?.value.try_borrow_unguarded() }.ok()?)
    }
}

impl<T> Default for Hint<T> {
    fn default() -> Self {
        Self(Cell::new(None))
    }
}

impl<T> fmt::Debug for Hint<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hint")
    }
}

/// A `T` for each thread that asks, which is dropped when that thread ends.
pub(crate) struct PerThread<T>(AtomicPtr<Slot<T>>);

impl<T: Default + 'static> PerThread<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// Gives `work` the calling thread's value. `None` without memory, or in a signal handler that interrupted a use.
    pub fn with<R>(&'static self, hint: &Hint<T>, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: `gettid` takes nothing and cannot fail.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
        let slot = match hint.0.get().into_iter().chain(self.slots()).find(|slot| slot.own().is_some()) {
            Some(slot) if slot.own()?.thread == thread => slot,
            stale => {
                stale.inspect(|slot| slot.vacate());
                self.claim(thread)?
            }
        };
        hint.0.set(Some(slot));
        Some(work(&mut *slot.own()?.value.try_borrow_mut().ok()?))
    }

    fn slots(&self) -> impl Iterator<Item = &'static Slot<T>> {
        // SAFETY: a link is null or points to a slot, which lasts for ever.
        let follow = |link: &AtomicPtr<Slot<T>>| unsafe { link.load(Acquire).as_ref() };
        core::iter::successors(follow(&self.0), move |slot| follow(&slot.next))
    }

    fn claim(&'static self, thread: libc::pid_t) -> Option<&'static Slot<T>> {
        // SAFETY: `getpid` takes nothing and cannot fail.
        let process = unsafe { libc::getpid() };
        let tenancy = Tenancy { process, thread, value: RefCell::default() };
        let take =
            |slot: &&Slot<T>| slot.owner.compare_exchange(NOBODY, thread_pointer(), AcqRel, Relaxed).is_ok();
        let slot = loop {
            match self.slots().find(take) {
                Some(slot) => break slot,
                None => self.grow()?,
            }
        };
        // SAFETY: the caller has just become the owner, so nothing refers to the tenancy.
        unsafe { (*slot.tenancy.get()).write(tenancy) };
        // The main thread keeps its value for `atexit` handlers, which run later than a thread's own.
        if thread != process {
            self.vacate_at_exit(slot);
        }
        Some(slot)
    }

    fn grow(&self) -> Option<()> {
        const MADV_WIPEONFORK: core::ffi::c_int = 18;
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new and never unmapped, and zeros are a free slot. A kernel that cannot wipe it
        // has no direct reads either, so there every use goes through `with`, which notices a fork.
        let slot = unsafe {
            let memory = libc::mmap(null_mut(), size_of::<Slot<T>>(), protection, flags, -1, 0);
            (memory != libc::MAP_FAILED).then_some(())?;
            libc::madvise(memory, size_of::<Slot<T>>(), MADV_WIPEONFORK);
            &*memory.cast::<Slot<T>>()
        };
        let link = |first| {
            slot.next.store(first, Relaxed);
            Some(core::ptr::from_ref(slot).cast_mut())
        };
        self.0.fetch_update(Release, Acquire, link).ok().map(drop)
    }

    /// musl has no such call. There a slot is freed when a new thread gets the old one's thread pointer.
    #[cfg_attr(target_env = "musl", allow(unused_variables))]
    fn vacate_at_exit(&'static self, slot: &'static Slot<T>) {
        #[cfg(not(target_env = "musl"))]
        {
            type Destructor = unsafe extern "C" fn(*const c_void);
            unsafe extern "C" {
                // Unlike `pthread_key_create`, it needs no -lpthread before glibc 2.34, and holds off `dlclose`.
                fn __cxa_thread_atexit_impl(
                    call: Destructor,
                    with: *const c_void,
                    owner: *const c_void,
                ) -> i32;
            }
            unsafe extern "C" fn vacate<T>(slot: *const c_void) {
                // SAFETY: it is the slot that was registered below, which lasts for ever.
                unsafe { &*slot.cast::<Slot<T>>() }.vacate();
            }
            // SAFETY: `vacate` takes that slot, and `self` is a static of the library that holds the function.
            unsafe {
                __cxa_thread_atexit_impl(vacate::<T>, (&raw const *slot).cast(), (&raw const *self).cast())
            };
        }
    }
}

/// A number that no other live thread of this process has, and that is not `NOBODY`.
#[inline(always)]
fn thread_pointer() -> usize {
    #[cfg(target_arch = "aarch64")]
    {
        pmuboot_registers::registers! {
            struct TPIDR: usize, () = "tpidr_el0", "";
        }
        tock_registers::interfaces::Readable::get(&TPIDR)
    }
    #[cfg(not(target_arch = "aarch64"))]
    // SAFETY: `pthread_self` takes nothing and cannot fail.
    unsafe {
        libc::pthread_self() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    static DROPPED: AtomicUsize = AtomicUsize::new(0);

    #[derive(Default)]
    struct Tally(usize);

    impl Drop for Tally {
        fn drop(&mut self) {
            DROPPED.fetch_add(self.0, Relaxed);
        }
    }

    fn peek<T>(hint: &Hint<T>, look: fn(&T) -> usize) -> Option<usize> {
        // SAFETY: the tests' functions only read.
        unsafe { hint.peek(|value| Some(look(value))) }
    }

    #[test]
    fn each_thread_has_its_own_value_until_it_ends() {
        static TALLIES: PerThread<Tally> = PerThread::new();
        let all_there = &Barrier::new(4);
        for round in 1..=3 {
            std::thread::scope(|scope| {
                let count = move |times| {
                    let hint = Hint::default();
                    (0..times).for_each(|_| TALLIES.with(&hint, |tally| tally.0 += 1).unwrap());
                    all_there.wait();
                    assert_eq!(peek(&hint, |tally| tally.0), Some(times));
                    hint
                };
                for thread in [1, 2, 3, 4].map(|times| scope.spawn(move || count(times))) {
                    assert_eq!(peek(&thread.join().unwrap(), |tally| tally.0), None);
                }
            });
            assert_eq!(DROPPED.load(Relaxed), 10 * round);
        }
        assert!(TALLIES.slots().count() <= 4);
    }

    #[test]
    fn a_use_within_a_use_is_refused() {
        static NUMBERS: PerThread<u8> = PerThread::new();
        let hint = &Hint::default();
        let inner = |_: &mut u8| (NUMBERS.with(hint, |_| ()), peek(hint, |_| 0));
        assert_eq!(NUMBERS.with(hint, inner), Some((None, None)));
    }
}
