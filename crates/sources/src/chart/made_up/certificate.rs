//! As much of an X.509 certificate as says whether a live one can stand in for a made-up one.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;

/// The start of the extension that lists a certificate's host names and addresses.
const ALTERNATIVE_NAMES: [u8; 5] = [0x06, 0x03, 0x55, 0x1d, 0x11];
const VERSION_TAG: u8 = 0xa0;

pub(super) struct Certificate {
    pub issuer: Vec<u8>,
    /// Its subject and its alternative names.
    pub names: Vec<u8>,
    validity: [Timestamp; 2],
}

impl Certificate {
    pub fn read(pem: &str) -> Option<Self> {
        let body = pem.strip_prefix("-----BEGIN CERTIFICATE-----")?.split('-').next()?;
        let der = STANDARD.decode(body.replace("\\n", "").split_whitespace().collect::<String>()).ok()?;
        let signed = elements(elements(&der).next()?.1).next()?.1;
        let fields: Vec<_> = elements(signed).filter(|(tag, _)| *tag != VERSION_TAG).map(|(_, body)| body).collect();
        let [_serial, _algorithm, issuer, validity, subject, _key, ref extensions @ ..] = fields[..] else {
            return None;
        };
        let mut extensions = extensions.iter().flat_map(|list| elements(list)).flat_map(|(_, list)| elements(list));
        let alternative = extensions.find(|(_, body)| body.starts_with(&ALTERNATIVE_NAMES)).map(|(_, body)| body);
        let mut times = elements(validity).filter_map(|(_, body)| time(body));
        Some(Self {
            issuer: issuer.to_vec(),
            names: [subject, alternative.unwrap_or_default()].concat(),
            validity: [times.next()?, times.next()?],
        })
    }

    /// Whether it is in the last tenth of its life, or past it.
    pub fn is_expiring(&self) -> bool {
        let [from, until] = self.validity.map(Timestamp::as_second);
        until - Timestamp::now().as_second() < (until - from) / 10
    }
}

/// The tag and the contents of each element in a run of DER.
fn elements(mut der: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let [tag, first, ref rest @ ..] = *der else { return None };
        let (digits, rest) = rest.split_at_checked(if first < 0x80 { 0 } else { usize::from(first & 0x7f) })?;
        let long = digits.iter().try_fold(0_usize, |length, &digit| length.checked_mul(256)?.checked_add(digit.into()));
        let (body, rest) = rest.split_at_checked(if first < 0x80 { first.into() } else { long? })?;
        der = rest;
        Some((tag, body))
    })
}

/// Years before 2050 are written with two digits.
fn time(text: &[u8]) -> Option<Timestamp> {
    let text = std::str::from_utf8(text).ok()?;
    let text = if text.len() == 13 { format!("20{text}") } else { text.to_owned() };
    format!("{}T{}", text.get(..8)?, text.get(8..)?).parse().ok()
}
