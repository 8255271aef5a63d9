//! The crate's one error type.

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument cannot be used. The text names it and its value.
    #[error("{0}")]
    Invalid(String),
    /// A model file is damaged, or is not a model file.
    #[error("not a valid {format} model: {reason}")]
    Format {
        /// The library whose file it seems to be.
        format: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// An allocation failed.
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size asked for.
        bytes: usize,
    },
    /// The operating system refused to start a thread.
    #[error("cannot start threads: {0}")]
    Threads(Box<dyn std::error::Error + Send + Sync>),
    /// Bins could not be written to their folder.
    #[error("cannot write bins to cache_dir {}: {source}", folder.display())]
    Cache {
        /// Where they were to go.
        folder: std::path::PathBuf,
        /// Why they could not.
        source: std::io::Error,
    },
    /// Another process of the fit cannot be reached.
    #[error("{0}")]
    Peer(String),
    /// The caller asked for the job to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }

    /// Blames a bad value on the file that it came from.
    pub(crate) fn in_format(self, format: &'static str) -> Self {
        match self {
            Self::Invalid(reason) => Self::Format { format, reason },
            other => other,
        }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    }};
}
pub(crate) use ensure;
