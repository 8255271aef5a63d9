//! The private rayon pool, and the few ways in which a job spreads over it.
//!
//! A job starts on one thread and may recruit up to `n_jobs − 1` more. A loop recruits whenever a
//! thread is spare, and otherwise runs by itself, so loops nest freely and the cap always holds.
//! Nothing waits for a thread that has not started, so a busy machine costs only its share.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use once_cell::race::OnceBox;
use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use smallvec::SmallVec;

use crate::{Error, Result};

/// A list that is usually short. Small allocations that pass between threads end up sharing cache
/// lines, so those made for every node stay off the heap.
pub type Few<T> = SmallVec<[T; 2]>;

/// A rough estimate of how long some work takes on one thread.
pub type Nanos = usize;

/// Shorter jobs stay on the calling thread: waking the pool would cost more than it saves.
const LEAST_JOB: Nanos = 200_000;
/// The least work worth handing to a thread that is already awake.
const LEAST_TASK: Nanos = 5_000;
/// The least work worth moving, with all its data, out of one core's cache and into another's.
const LEAST_SUBTREE: Nanos = 20_000;
const POLL_EVERY: Duration = Duration::from_millis(50);

/// The pool of one process. Threads do not survive `fork`, so a child appends its own.
struct Generation {
    process: u32,
    pool: ThreadPool,
    /// The number of jobs that are running in the pool.
    jobs: AtomicUsize,
    next: OnceBox<Generation>,
}

/// This process's pool. Takes no lock, since one held at a `fork` would never be released.
fn generation() -> Result<&'static Generation> {
    static FIRST: OnceBox<Generation> = OnceBox::new();
    let process = std::process::id();
    let mut last = FIRST.get();
    while let Some(next) = last.and_then(|generation| generation.next.get()) {
        last = Some(next);
    }
    let slot = match last {
        Some(generation) if generation.process == process => return Ok(generation),
        Some(generation) => &generation.next,
        None => &FIRST,
    };
    let start = || -> Result<_> {
        // This count honours CPU affinity and the cgroup quota.
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let builder = ThreadPoolBuilder::new().num_threads(cores);
        let pool = builder.thread_name(|i| format!("hedgerow-{i}")).build();
        let pool = pool.map_err(|error| Error::Threads(error.into()))?;
        Ok(Box::new(Generation { process, pool, jobs: AtomicUsize::new(0), next: OnceBox::new() }))
    };
    slot.get_or_try_init(start)
}

/// A job's claim on one thread of the pool.
struct Seat<'a>(&'a AtomicUsize);

impl<'a> Seat<'a> {
    fn take(jobs: &'a AtomicUsize, seats: usize) -> Option<Self> {
        let seat = Self(jobs);
        (jobs.fetch_add(1, Relaxed) < seats).then_some(seat)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// Locks a mutex. Poison is ignored: rayon carries the panic itself to the caller.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the value out of a mutex, ignoring poison as [`lock`] does.
pub fn unlock<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// One job's share of the pool.
#[derive(Debug)]
pub struct Threads {
    limit: usize,
    spare: AtomicUsize,
    interrupted: AtomicBool,
    /// Where to recruit, if the job itself runs outside the pool.
    pool: Option<&'static ThreadPool>,
}

impl Threads {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            spare: AtomicUsize::new(limit - 1),
            interrupted: AtomicBool::new(false),
            pool: None,
        }
    }

    /// Runs `job` on at most `n_jobs` threads, or on all if that is `None`.
    ///
    /// `work` is a rough estimate of its nanoseconds. During a long job the calling thread polls
    /// `should_stop`; once that is true, the job fails with [`Error::Interrupted`].
    pub fn run<R: Send>(
        n_jobs: Option<NonZero<usize>>,
        work: Nanos,
        mut should_stop: impl FnMut() -> bool,
        job: impl FnOnce(&Self) -> Result<R> + Send,
    ) -> Result<R> {
        if work < LEAST_JOB || (n_jobs == NonZero::new(1) && work < POLL_EVERY.as_nanos() as Nanos)
        {
            return job(&Self::new(1));
        }
        let Generation { pool, jobs, .. } = generation()?;
        let cores = pool.current_num_threads();
        // If every thread of the pool has a job, queueing behind them could take any time.
        let seat = Seat::take(jobs, cores);
        let most = if seat.is_some() { cores } else { 1 };
        let threads = &Self::new(n_jobs.map_or(most, |n_jobs| most.min(n_jobs.get())));
        let (sender, receiver) = mpsc::channel();
        let job = move || drop(sender.send(job(threads)));
        let mut wait = || loop {
            match receiver.recv_timeout(POLL_EVERY) {
                Err(RecvTimeoutError::Timeout) if threads.check().is_ok() && should_stop() => {
                    threads.interrupted.store(true, Relaxed);
                }
                Err(RecvTimeoutError::Timeout) => {}
                finished => break finished,
            }
        };
        let result = if seat.is_some() {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| job());
                wait()
            })
        } else {
            std::thread::scope(|scope| {
                let spawned = std::thread::Builder::new().spawn_scoped(scope, job);
                spawned.map(|_| wait()).map_err(|error| Error::Threads(error.into()))
            })?
        };
        result.expect("a job that sends nothing has panicked, which the scope passes on")
    }

    /// Runs a job that waits for other processes. It stays on the calling thread, and only recruits.
    ///
    /// A thread of the pool picks up other work while it waits for a loop. Two such jobs could then
    /// end up beneath each other, in a different order in each process, and wait for ever.
    pub fn run_here<R>(
        n_jobs: Option<NonZero<usize>>,
        job: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        let pool = &generation()?.pool;
        let limit = n_jobs.map_or(usize::MAX, NonZero::get).min(pool.current_num_threads());
        job(&Self { pool: Some(pool), ..Self::new(limit) })
    }

    /// The most threads that the job may use at once.
    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Fails if the caller has asked the job to stop.
    pub(crate) fn check(&self) -> Result<()> {
        if self.interrupted.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Folds the items into one state for each thread that takes part, in no fixed order.
    ///
    /// Each thread of the pool starts at its own place in the list. So loops over the same rows
    /// give a thread the same ones, which are in its cache and no other's.
    pub(crate) fn fold<T: Send, S: Send>(
        &self,
        work: Nanos,
        items: impl Iterator<Item = T>,
        start: impl Fn() -> Result<S> + Sync,
        add: impl Fn(&mut S, T) -> Result<()> + Sync,
    ) -> Result<Few<S>> {
        let add = |state: &mut Option<S>, item| {
            self.check()?;
            match state {
                Some(state) => add(state, item),
                None => add(state.insert(start()?), item),
            }
        };
        if self.stays_alone(work) || items.size_hint().1 == Some(1) {
            let mut state = None;
            items.into_iter().try_for_each(|item| add(&mut state, item))?;
            return Ok(state.into_iter().collect());
        }
        let items: Few<_> = items.map(|item| Mutex::new(Some(item))).collect();
        let states = Mutex::new(Few::new());
        let vacancies = AtomicUsize::new(items.len().min(work / LEAST_TASK).saturating_sub(1));
        self.share(work, (), |(), recruit| {
            let place = rayon::current_thread_index().unwrap_or(0) % self.limit;
            let (theirs, own) = items.split_at(place * items.len() / self.limit);
            let mut state = None;
            for (position, item) in own.iter().chain(theirs).enumerate() {
                let Some(item) = lock(item).take() else { continue };
                if position + 1 < items.len() && self.has_spare() && take_one(&vacancies) {
                    recruit(());
                }
                add(&mut state, item)?;
            }
            lock(&states).extend(state);
            Ok(())
        })?;
        Ok(unlock(states))
    }

    /// Applies `task` to every item, and returns the results in the items' order.
    pub(crate) fn map<T: Send, R: Send>(
        &self,
        work: Nanos,
        items: impl Iterator<Item = T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Few<R>> {
        if self.stays_alone(work) || items.size_hint().1 == Some(1) {
            return items.map(|item| self.check().and_then(|()| task(item))).collect();
        }
        let add = |results: &mut Few<_>, (index, item)| {
            results.push((index, task(item)?));
            Ok(())
        };
        let parts = self.fold(work, items.enumerate(), || Ok(Few::new()), add)?;
        let mut results: Few<_> = parts.into_iter().flatten().collect();
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Visits `root` and all that visits return, the last returned first.
    ///
    /// Depth-first order keeps a thread's data in its cache. A spare thread is given the item
    /// that has waited longest, which is the one with most below it. `work` estimates that.
    pub(crate) fn descend<T: Send, C: IntoIterator<Item = T>>(
        &self,
        root: T,
        work: impl Fn(&T) -> Nanos + Sync,
        visit: impl Fn(T) -> Result<C> + Sync,
    ) -> Result<()> {
        self.share(work(&root), root, |first, recruit| {
            let mut waiting = VecDeque::from([first]);
            while let Some(item) = waiting.pop_back() {
                self.check()?;
                if self.has_spare()
                    && waiting.front().is_some_and(|oldest| work(oldest) >= LEAST_SUBTREE)
                    && let Some(refused) = waiting.pop_front().and_then(recruit)
                {
                    waiting.push_front(refused);
                }
                waiting.extend(visit(item)?);
            }
            Ok(())
        })
    }

    fn has_spare(&self) -> bool {
        self.spare.load(Relaxed) > 0
    }

    fn stays_alone(&self, work: Nanos) -> bool {
        self.limit == 1 || work < 2 * LEAST_TASK
    }

    /// Runs `worker` on `first`. It may call its second argument to start another worker on a
    /// spare thread; that gives the item back if there is none.
    fn share<T: Send>(
        &self,
        work: Nanos,
        first: T,
        worker: impl Fn(T, &dyn Fn(T) -> Option<T>) -> Result<()> + Sync,
    ) -> Result<()> {
        if self.stays_alone(work) {
            return worker(first, &Some);
        }
        let running = AtomicUsize::new(1);
        let crew = Crew { threads: self, worker, running, error: OnceLock::new() };
        match self.pool {
            Some(pool) => pool.in_place_scope(|scope| crew.work(scope, first)),
            None => rayon::in_place_scope(|scope| crew.work(scope, first)),
        }
        crew.error.into_inner().map_or(Ok(()), Err)
    }
}

/// The threads at work on one loop.
struct Crew<'a, W> {
    threads: &'a Threads,
    worker: W,
    running: AtomicUsize,
    error: OnceLock<Error>,
}

impl<W> Crew<'_, W> {
    fn work<'s, T: Send + 's>(&'s self, scope: &Scope<'s>, item: T)
    where
        W: Fn(T, &dyn Fn(T) -> Option<T>) -> Result<()> + Sync,
    {
        let recruit = |item| {
            if !take_one(&self.threads.spare) {
                return Some(item);
            }
            self.running.fetch_add(1, Relaxed);
            scope.spawn(move |scope| self.work(scope, item));
            None
        };
        if let Err(error) = (self.worker)(item, &recruit) {
            self.error.get_or_init(|| error);
        }
        // The last to finish hands its place to the code after the loop.
        if self.running.fetch_sub(1, Relaxed) > 1 {
            self.threads.spare.fetch_add(1, Relaxed);
        }
    }
}

/// Decrements a count unless it is zero.
fn take_one(count: &AtomicUsize) -> bool {
    count.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
}
