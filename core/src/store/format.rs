//! A record as text, and the way from an earlier release's format to today's.

use crate::json::to_json;
use crate::prelude::*;

/// Something kept in the store, as JSON whose first member `v` is the format version.
///
/// A new member that is optional needs no new format. Any other change raises `FORMAT`, and adds a
/// step to `upgrade`. Each type, and each of its formats, needs a fixture.
pub trait Record: Serialize + DeserializeOwned {
    /// Counts from 1.
    const FORMAT: u32;

    /// Rewrites a record of format `from` in the format after it. `None` if it is damaged.
    ///
    /// It works on JSON text, because a ledger's amounts are too large for a `Value`.
    fn upgrade(_from: u32, _record: &str) -> Option<String> {
        None
    }

    /// What the books are to hold of it.
    fn entry(&self, _now: crate::host::Millis) -> Option<super::Entry> {
        None
    }
}

/// Makes a type a [`Record`] in its first format, and tests it against `core/tests/records`. The
/// file there has the fixture's name, with hyphens.
macro_rules! record {
    ($type:ty, fixture = $name:ident) => {
        impl $crate::store::Record for $type {
            const FORMAT: u32 = 1;
        }

        #[test]
        fn $name() {
            $crate::store::released::check::<$type>(&stringify!($name).replace('_', "-"));
        }
    };
}

pub(crate) use record;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    v: u32,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    entry: Option<super::Entry>,
    record: T,
}

/// Writes a record in today's format.
pub fn encode<T: Record>(record: &T) -> String {
    encode_with(record, None)
}

pub(super) fn encode_with<T: Record>(record: &T, entry: Option<super::Entry>) -> String {
    to_json(&Envelope { v: T::FORMAT, entry, record })
}

/// Reads today's format or any earlier one. A later one may mean anything, so it is not read.
pub fn decode<T: Record>(text: &str) -> Option<T> {
    // Nearly every record is of today's format, and this reads it in one pass.
    if let Ok(Envelope::<T> { v, record, .. }) = serde_json::from_str(text)
        && v == T::FORMAT
    {
        return Some(record);
    }
    let Envelope::<&RawValue> { v, record, .. } = serde_json::from_str(text).ok()?;
    if !(1..=T::FORMAT).contains(&v) {
        return None;
    }
    let upgrade = |record: Cow<str>, from| T::upgrade(from, &record).map(Cow::Owned);
    serde_json::from_str(&(v..T::FORMAT).try_fold(record.get().into(), upgrade)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1 counted cents, and format 2 named no unit.
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Total {
        millionths: u128,
        unit: String,
    }

    impl Record for Total {
        const FORMAT: u32 = 3;

        fn upgrade(from: u32, record: &str) -> Option<String> {
            let number: u128 = serde_json::from_str(record).ok()?;
            match from {
                1 => Some(to_json(&number.checked_mul(10_000)?)),
                2 => Some(to_json(&Self { millionths: number, unit: "USD".into() })),
                _ => None,
            }
        }
    }

    fn dollars(millionths: u128) -> Option<Total> {
        Some(Total { millionths, unit: "USD".into() })
    }

    #[test]
    fn an_earlier_format_passes_through_every_step_after_it() {
        assert_eq!(decode(r#"{"v":1,"record":5}"#), dollars(50_000));
        assert_eq!(decode(r#"{"v":2,"record":5}"#), dollars(5));
        assert_eq!(decode(r#"{"v":3,"record":{"millionths":5,"unit":"USD"}}"#), dollars(5));
    }

    #[test]
    fn an_upgraded_record_is_written_in_todays_format_with_every_digit() {
        let total: Total = decode(&format!(r#"{{"v":2,"record":{}}}"#, u128::MAX)).unwrap();
        let today = format!(r#"{{"v":3,"record":{{"millionths":{},"unit":"USD"}}}}"#, u128::MAX);
        assert_eq!(encode(&total), today);
    }

    #[test]
    fn a_later_format_is_unreadable_even_if_it_looks_like_todays() {
        let today = encode(&dollars(5).unwrap());
        for version in ["4", "4294967296", "0", "-1", "3.0", "\"3\"", "null"] {
            let other = today.replace(r#""v":3"#, &format!(r#""v":{version}"#));
            assert_eq!(decode::<Total>(&other), None, "{other}");
        }
    }

    #[test]
    fn a_damaged_record_is_unreadable_in_any_format() {
        let too_large = format!(r#"{{"v":1,"record":{}}}"#, u128::MAX);
        for text in [r#"{"v":1,"record":"5"}"#, r#"{"v":3,"record":5}"#, r#"{"v":1}"#, &too_large] {
            assert_eq!(decode::<Total>(text), None, "{text}");
        }
    }
}
