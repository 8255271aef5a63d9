//! Calling the engine from Python.

use std::num::NonZero;

use hedgerow::{Error, Threads};
use pyo3::exceptions::{
    PyConnectionError, PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError,
};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

pub type Jobs = Option<NonZero<usize>>;

pub trait OrRaise<T> {
    /// Turns the engine's error into the matching Python exception.
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for hedgerow::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let message = error.to_string();
            match error {
                Error::Invalid(_) | Error::Format { .. } => PyValueError::new_err(message),
                Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
                Error::Threads(_) => PyOSError::new_err(message),
                Error::Cache { source, .. } => PyOSError::new_err((source.raw_os_error(), message)),
                Error::Peer(_) => PyConnectionError::new_err(message),
                Error::Interrupted => PyKeyboardInterrupt::new_err(message),
            }
        })
    }
}

/// Runs a job without the GIL. Signal handlers still run, and one that raises stops the job.
pub fn run<R: Send>(
    py: Python,
    n_jobs: Jobs,
    work: usize,
    job: impl FnOnce(&Threads) -> hedgerow::Result<R> + Send,
) -> PyResult<R> {
    let mut signals = Ok(());
    let result = py.detach(|| {
        let should_stop = || {
            // The interpreter may be shutting down under a daemon thread.
            signals = Python::try_attach(check_signals).unwrap_or(Ok(()));
            signals.is_err()
        };
        Threads::run(n_jobs, work, should_stop, job)
    });
    signals?;
    result.or_raise()
}

fn check_signals(py: Python) -> PyResult<()> {
    py.check_signals()
}

pub fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}
