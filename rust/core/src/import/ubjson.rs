//! A serde reader for Universal Binary JSON (<https://ubjson.org>), as XGBoost writes it.

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

/// XGBoost nests eight deep.
const MOST_DEPTH: usize = 64;

/// Asked for a newtype of this name, the reader gives an array of `d`, `l` or `U` as bytes…
pub const TYPED_ARRAY: &str = "typed array";
/// …which start with this many of header: `$`, the type, `#L` and the count.
pub const TYPED_HEADER: usize = 12;

type Result<T> = std::result::Result<T, Error>;

pub fn from_slice<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let mut reader = Reader { rest: bytes, depth: 0 };
    let marker = reader.marker()?;
    let value = T::deserialize(Item { reader: &mut reader, marker })?;
    if reader.rest.is_empty() {
        Ok(value)
    } else {
        Err(Error::custom("there is more after its end"))
    }
}

/// The same document as JSON, with each float32 in its fewest digits.
pub fn to_json(bytes: &[u8]) -> crate::Result<Vec<u8>> {
    let (mut reader, mut json) = (Reader { rest: bytes, depth: 0 }, Vec::new());
    let marker = reader.marker().map_err(crate::Error::invalid)?;
    let writer = &mut serde_json::Serializer::new(&mut json);
    serde_transcode::transcode(Item { reader: &mut reader, marker }, writer)
        .map_err(crate::Error::invalid)?;
    Ok(json)
}

struct Reader<'a> {
    rest: &'a [u8],
    depth: usize,
}

#[cold]
fn truncated() -> Error {
    Error::custom("it is truncated, or a count in it is too large")
}

impl<'a> Reader<'a> {
    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn marker(&mut self) -> Result<u8> {
        self.take().map(|[marker]| marker)
    }

    fn skip_if(&mut self, marker: u8) -> bool {
        self.rest.strip_prefix(&[marker]).map(|rest| self.rest = rest).is_some()
    }

    #[inline]
    fn integer(&mut self, marker: u8) -> Result<i64> {
        match marker {
            b'i' => self.take().map(i8::from_be_bytes).map(i64::from),
            b'U' => self.take().map(u8::from_be_bytes).map(i64::from),
            b'I' => self.take().map(i16::from_be_bytes).map(i64::from),
            b'l' => self.take().map(i32::from_be_bytes).map(i64::from),
            b'L' => self.take().map(i64::from_be_bytes),
            _ => Err(Error::custom(format_args!("it has the unknown marker {marker:#04x}"))),
        }
    }

    /// A count of things that each take a byte at least.
    fn count(&mut self) -> Result<usize> {
        let count = self.marker().and_then(|marker| self.integer(marker))?;
        usize::try_from(count).ok().filter(|&count| count <= self.rest.len()).ok_or_else(truncated)
    }

    fn text(&mut self) -> Result<&'a str> {
        let (count, text);
        count = self.count()?;
        (text, self.rest) = self.rest.split_at(count);
        str::from_utf8(text).map_err(Error::custom)
    }

    /// Takes a whole typed array, if one is next.
    fn typed_array(&mut self) -> Option<&'a [u8]> {
        let &[b'$', marker @ (b'd' | b'l' | b'U'), b'#', b'L', count @ ..] =
            self.rest.first_chunk::<TYPED_HEADER>()?
        else {
            return None;
        };
        let count = usize::try_from(i64::from_be_bytes(count)).ok()?;
        let size = count.checked_mul(if marker == b'U' { 1 } else { 4 })?;
        self.rest.split_off(..size.checked_add(TYPED_HEADER)?)
    }

    /// Reads the array or object that `end` would close.
    fn container<T>(
        &mut self,
        end: u8,
        read: impl FnOnce(&mut Items<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let marker = self.skip_if(b'$').then(|| self.marker()).transpose()?;
        let left = self.skip_if(b'#').then(|| self.count()).transpose()?;
        // Items that take no bytes would let a short file describe a huge array.
        if self.depth == MOST_DEPTH || matches!(marker, Some(b'Z' | b'T' | b'F')) {
            return Err(Error::custom("it nests too deeply, or has an array of nothing"));
        }
        self.depth += 1;
        let mut items = Items { reader: self, marker, left, end };
        let value = read(&mut items)?;
        if items.has_next() {
            return Err(Error::custom("a list in it is too long"));
        }
        self.depth -= 1;
        Ok(value)
    }
}

/// A value whose marker is known.
struct Item<'r, 'a> {
    reader: &'r mut Reader<'a>,
    marker: u8,
}

impl<'a> Deserializer<'a> for Item<'_, 'a> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        let reader = self.reader;
        match self.marker {
            b'd' => visitor.visit_f32(f32::from_be_bytes(reader.take()?)),
            b'D' => visitor.visit_f64(f64::from_be_bytes(reader.take()?)),
            b'Z' => visitor.visit_unit(),
            b'T' | b'F' => visitor.visit_bool(self.marker == b'T'),
            b'S' => visitor.visit_borrowed_str(reader.text()?),
            b'[' => reader.container(b']', |items| visitor.visit_seq(items)),
            b'{' => reader.container(b'}', |items| visitor.visit_map(items)),
            marker => visitor.visit_i64(reader.integer(marker)?),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.marker == b'Z' { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        let is_wanted = name == TYPED_ARRAY && self.marker == b'[';
        match is_wanted.then(|| self.reader.typed_array()).flatten() {
            Some(array) => visitor.visit_borrowed_bytes(array),
            None => visitor.visit_newtype_struct(self),
        }
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    /// The marker of every item, if they share one.
    marker: Option<u8>,
    /// `None` if the items go on until `end`.
    left: Option<usize>,
    end: u8,
}

impl<'a> Items<'_, 'a> {
    #[inline]
    fn has_next(&mut self) -> bool {
        if self.left.is_none() && self.reader.skip_if(self.end) {
            self.left = Some(0);
        }
        self.left != Some(0)
    }

    #[inline]
    fn value<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<T::Value> {
        self.left = self.left.map(|left| left.saturating_sub(1));
        let marker = self.marker.map_or_else(|| self.reader.marker(), Ok)?;
        seed.deserialize(Item { reader: self.reader, marker })
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.has_next().then(|| self.value(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let has_next = self.has_next();
        let key = || seed.deserialize(BorrowedStrDeserializer::new(self.reader.text()?));
        has_next.then(key).transpose()
    }

    fn next_value_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<T::Value> {
        self.value(seed)
    }
}
