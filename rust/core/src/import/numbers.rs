//! A list of numbers in a JSON or UBJSON file. A typed UBJSON array is left where it is.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use super::ubjson::{TYPED_ARRAY, TYPED_HEADER};

#[derive(Default)]
pub enum Numbers<'a> {
    #[default]
    Absent,
    Parsed(Vec<f64>),
    Float32(&'a [[u8; 4]]),
    Int32(&'a [[u8; 4]]),
    Uint8(&'a [u8]),
}

impl Numbers<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Parsed(numbers) => numbers.len(),
            Self::Float32(words) | Self::Int32(words) => words.len(),
            Self::Uint8(bytes) => bytes.len(),
        }
    }

    #[inline(always)]
    fn get(&self, i: usize) -> Option<f64> {
        match self {
            Self::Absent => None,
            Self::Parsed(numbers) => numbers.get(i).copied(),
            Self::Float32(words) => words.get(i).map(|&word| f32::from_be_bytes(word).into()),
            Self::Int32(words) => words.get(i).map(|&word| i32::from_be_bytes(word).into()),
            Self::Uint8(bytes) => bytes.get(i).map(|&byte| byte.into()),
        }
    }

    /// An entry, rounded to float32.
    #[inline(always)]
    pub fn single(&self, i: usize) -> Option<f64> {
        self.get(i).map(|number| (number as f32).into())
    }

    /// An entry, if it is a whole number that fits in `T`.
    #[inline(always)]
    pub fn whole<T: TryFrom<i64>>(&self, i: usize) -> Option<T> {
        if let Self::Int32(words) = self {
            return T::try_from(i32::from_be_bytes(*words.get(i)?).into()).ok();
        }
        let number = self.get(i)?;
        T::try_from(number as i64).ok().filter(|_| number as i64 as f64 == number)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Numbers<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_newtype_struct(TYPED_ARRAY, ListVisitor)
    }
}

struct ListVisitor;

impl<'a> Visitor<'a> for ListVisitor {
    type Value = Numbers<'a>;

    fn expecting(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str("a list of numbers")
    }

    fn visit_newtype_struct<D: Deserializer<'a>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_seq(self)
    }

    fn visit_borrowed_bytes<E: Error>(self, array: &'a [u8]) -> Result<Self::Value, E> {
        let items = &array[TYPED_HEADER..];
        Ok(match array[1] {
            b'd' => Numbers::Float32(items.as_chunks().0),
            b'l' => Numbers::Int32(items.as_chunks().0),
            _ => Numbers::Uint8(items),
        })
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut numbers = Vec::new();
        while let Some(Number(number)) = items.next_element()? {
            numbers.push(number);
        }
        Ok(Numbers::Parsed(numbers))
    }
}

/// A number, or a boolean as 0 or 1.
struct Number(f64);

impl<'a> Deserialize<'a> for Number {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self(0.0)).map(Self)
    }
}

impl Visitor<'_> for Number {
    type Value = f64;

    fn expecting(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str("a number")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<f64, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_u64<E>(self, number: u64) -> Result<f64, E> {
        Ok(number as f64)
    }

    fn visit_f64<E>(self, number: f64) -> Result<f64, E> {
        Ok(number)
    }
}
