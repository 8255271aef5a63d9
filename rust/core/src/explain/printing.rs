//! Numbers and text for dumps.

use std::fmt::{self, Display, Write};

use crate::Result;
use crate::kernels::memory::extend;

/// Shown as C's `%.9g` shows the nearest float32, or the number itself if that would overflow.
pub struct Float(pub f64);

impl Display for Float {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let value = if (self.0 as f32).is_finite() { f64::from(self.0 as f32) } else { self.0 };
        if value == 0.0 || !value.is_finite() {
            return write!(out, "{value}");
        }
        let text = format!("{value:.8e}");
        let (mantissa, exponent) = text.split_once('e').ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        if (-4..9).contains(&exponent) {
            // Nine digits come back from a float64 as they were, without their trailing zeros.
            return write!(out, "{}", text.parse::<f64>().map_err(|_| fmt::Error)?);
        }
        write!(out, "{}e{exponent:+03}", mantissa.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// What `write` writes. Unlike a `String`, it reports running out of memory.
pub fn print(write: impl FnOnce(&mut dyn Write) -> fmt::Result) -> Result<String> {
    let mut page = Page(Ok(Vec::new()));
    let written = write(&mut page);
    let text = String::from_utf8(page.0?).ok().filter(|_| written.is_ok());
    Ok(text.expect("only memory can fail, and only text is written"))
}

struct Page(Result<Vec<u8>>);

impl Write for Page {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let bytes = self.0.as_mut().map_err(|_| fmt::Error)?;
        extend(bytes, text.as_bytes()).map_err(|error| {
            self.0 = Err(error);
            fmt::Error
        })
    }
}
