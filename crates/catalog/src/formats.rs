//! The spellings that servers accept for values of special formats.

use std::net::Ipv6Addr;

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

/// Whether Kubernetes reads this as an amount: a number, then a unit such as `m` or `Mi`, or an exponent.
pub fn is_quantity(text: &str) -> bool {
    quantity(text).is_some()
}

/// The size of an amount, to the precision of a float.
pub fn quantity(text: &str) -> Option<f64> {
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    let is_digit = |c: char| c.is_ascii_digit();
    let suffix = text.strip_prefix(['+', '-']).unwrap_or(text).trim_start_matches(is_digit);
    let suffix = suffix.strip_prefix('.').map_or(suffix, |fraction| fraction.trim_start_matches(is_digit));
    let position =
        |units: &[&str]| units.iter().zip(0..).find(|(unit, _)| **unit == suffix).map(|(_, at): (_, i32)| at);
    let decimal = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|at| 1000f64.powi(at - 3));
    let binary = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|at| 1024f64.powi(at + 1));
    let scale = decimal.or(binary).or_else(|| Some(10f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))?;
    // Kubernetes reads a unit with no digits as zero.
    Some(text.strip_suffix(suffix)?.parse::<f64>().unwrap_or_default() * scale)
}

/// Whether Kubernetes reads this as base64: the standard alphabet, padded, with line breaks ignored.
pub fn is_base64(text: &str) -> bool {
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&STANDARD, config).decode(text.replace(['\r', '\n'], "")).is_ok()
}

/// Google also takes the URL-safe alphabet, and needs no padding.
pub(crate) fn is_google_base64(text: &str) -> bool {
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    [STANDARD, URL_SAFE].iter().any(|alphabet| GeneralPurpose::new(alphabet, config).decode(text).is_ok())
}

/// Whether this is an IPv4 address. Kubernetes tolerates leading zeros.
pub fn is_ipv4(text: &str) -> bool {
    let is_octet = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()) && part.parse::<u8>().is_ok();
    text.split('.').count() == 4 && text.split('.').all(is_octet)
}

/// Whether this is an IPv6 address.
pub fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}

/// Whether this is an address range such as `10.0.0.0/16`.
pub fn is_cidr(text: &str) -> bool {
    text.split_once('/').is_some_and(|(address, bits)| match bits.parse::<u8>() {
        Ok(bits) => (bits <= 32 && is_ipv4(address)) || (bits <= 128 && is_ipv6(address)),
        Err(_) => false,
    })
}

/// Whether this begins as an RFC 3339 time does. The server judges the calendar and the zone.
pub(crate) fn is_date_time(text: &str) -> bool {
    const LAYOUT: &[u8] = b"0000-00-00T00:00:00";
    let fits =
        |(byte, slot): (u8, &u8)| if *slot == b'0' { byte.is_ascii_digit() } else { byte.eq_ignore_ascii_case(slot) };
    text.len() > LAYOUT.len() && text.bytes().zip(LAYOUT).all(fits)
}
