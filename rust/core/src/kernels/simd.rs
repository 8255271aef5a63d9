//! Choosing an instruction set at run time.

use fearless_simd::Level;
use once_cell::race::OnceBox;

use crate::{Error, Result};

const CAP_VARIABLE: &str = "HEDGEROW_SIMD";

/// Evaluates an expression with the chosen instruction set enabled.
///
/// `simd => …` also names its token, for explicit vectors. The instruction set reaches only
/// the functions it calls that are `#[inline(always)]`.
macro_rules! vectorized {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::kernels::level(), $simd => $body)
    };
    ($body:expr) => {
        fearless_simd::dispatch!($crate::kernels::level(), _ => $body)
    };
}
pub(crate) use vectorized;

/// The best level that the processor has and `cap` allows; `None` if that is not a known name.
fn capped(cap: &str) -> Option<Level> {
    let best = Level::new();
    match cap {
        "" | "avx512" => Some(best),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        "avx2" => Some(best.as_avx2().map_or(best, Level::Avx2)),
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        "avx2" => Some(best),
        "scalar" => Some(Level::baseline()),
        _ => None,
    }
}

fn cap() -> String {
    std::env::var(CAP_VARIABLE).unwrap_or_default()
}

#[inline]
pub fn level() -> Level {
    static LEVEL: OnceBox<Level> = OnceBox::new();
    #[cfg(test)]
    if let Some(level) = testing::FORCED.get() {
        return level;
    }
    *LEVEL.get_or_init(|| Box::new(capped(&cap()).unwrap_or_else(Level::new)))
}

/// The name of the instruction set in use. Fails if `HEDGEROW_SIMD` holds an unknown name.
pub fn instruction_set() -> Result<&'static str> {
    if capped(&cap()).is_none() {
        let message = format!("{CAP_VARIABLE} must be scalar, avx2 or avx512, got {:?}", cap());
        return Err(Error::Invalid(message));
    }
    Ok(match level() {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx512(_) => "avx512",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Avx2(_) => "avx2",
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        Level::Sse4_2(_) => "sse4.2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "scalar",
    })
}

#[cfg(test)]
pub mod testing {
    use std::cell::Cell;

    use super::{Level, capped};

    thread_local! {
        pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
    }

    /// Runs `test` on this thread with each instruction set that the processor has.
    pub fn on_every_instruction_set(mut test: impl FnMut()) {
        for cap in ["scalar", "avx2", "avx512"] {
            FORCED.set(capped(cap));
            test();
        }
        FORCED.set(None);
    }
}
