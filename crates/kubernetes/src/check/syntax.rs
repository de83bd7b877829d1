//! The spellings that Kubernetes demands of names, labels, ports and addresses.

use std::ops::RangeInclusive;

use serde_json::Value;
use windlass_catalog::formats;
use windlass_model::{FieldPath, Part, Problem};

use super::problems::Problems;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    DnsLabel,
    /// A DNS label that starts with a letter.
    ServiceName,
    DnsSubdomain,
    /// Anything that fits in one segment of a URL.
    PathSegment,
    LabelKey,
    LabelValue,
    AnnotationKey,
    /// A key of a ConfigMap or a Secret.
    DataKey,
    PortNumber,
    PortName,
    /// A port's number or its name.
    Port,
    Address,
    /// An address, or `None`.
    ClusterIp,
    Cidr,
    /// A file's permission bits.
    FileMode,
    /// A number of things.
    Count,
    /// A number of Pods, or a percentage of them.
    Share,
    /// A DNS subdomain, which may start with a wildcard.
    Host,
    /// A CronJob's schedule.
    Schedule,
}

impl Syntax {
    /// Reports a value that is spelt otherwise. One of another type is the schema's to report.
    pub fn check(self, report: &mut Problems<'_>, path: impl FnOnce() -> FieldPath, value: &Value) {
        let is_valid = match value {
            Value::String(text) => self.allows(text),
            Value::Number(number) => {
                number.as_i64().zip(self.range()).is_none_or(|(number, range)| range.contains(&number))
            }
            _ => true,
        };
        if !is_valid {
            let path = path();
            let is_quoted_port = self == Self::Port && value.as_str().is_some_and(|text| text.parse::<u16>().is_ok());
            let (what, rule) =
                if self == Self::Port && value.is_number() { Self::PortNumber.describe() } else { self.describe() };
            let hint = if is_quoted_port { "remove the quotes: text here is the name of a port" } else { rule };
            if !report.has_problem_in(&path) {
                report.add(
                    path.clone(),
                    Part::Value,
                    Problem::error(format!("`{path}` is not a valid {what}")).hint(hint),
                );
            }
        }
    }

    /// Reports each key of a map that is spelt otherwise.
    pub fn check_keys(self, report: &mut Problems<'_>, path: impl Fn() -> FieldPath, map: &Value) {
        for key in map.as_object().into_iter().flat_map(|map| map.keys()).filter(|key| !self.allows(key)) {
            let (what, rule) = self.describe();
            // In `{password: a,b!}`, half of the value has become a key.
            let is_hidden = map[key].is_null() && report.kind() == "Secret";
            let named = if is_hidden { "this".to_owned() } else { format!("`{key}`") };
            let problem = Problem::error(format!("{named} is not a valid {what}")).hint(rule);
            report.add(path().join(key.as_str()), Part::Key, problem);
        }
    }

    fn range(self) -> Option<RangeInclusive<i64>> {
        match self {
            Self::PortNumber | Self::Port => Some(1..=65535),
            Self::FileMode => Some(0..=0o777),
            Self::Count | Self::Share => Some(0..=i64::MAX),
            _ => None,
        }
    }

    fn allows(self, text: &str) -> bool {
        match self {
            Self::DnsLabel => text.len() <= 63 && is_dns_word(text),
            Self::ServiceName => Self::DnsLabel.allows(text) && text.starts_with(|c: char| c.is_ascii_lowercase()),
            Self::DnsSubdomain => text.len() <= 253 && text.split('.').all(is_dns_word),
            Self::PathSegment => !matches!(text, "." | "..") && !text.contains(['/', '%']),
            Self::LabelKey => match text.split_once('/') {
                Some((prefix, name)) => Self::DnsSubdomain.allows(prefix) && is_label_word(name),
                None => is_label_word(text),
            },
            Self::LabelValue => text.is_empty() || is_label_word(text),
            Self::AnnotationKey => Self::LabelKey.allows(&text.to_lowercase()),
            Self::DataKey => {
                (1..=253).contains(&text.len())
                    && text.bytes().all(is_label_byte)
                    && text != "."
                    && !text.starts_with("..")
            }
            Self::PortNumber | Self::FileMode | Self::Count => true,
            Self::PortName | Self::Port => {
                text.len() <= 15
                    && is_dns_word(text)
                    && !text.contains("--")
                    && text.bytes().any(|b| b.is_ascii_lowercase())
            }
            Self::Share => text.strip_suffix('%').is_some_and(|digits| digits.parse::<u32>().is_ok()),
            Self::Host => Self::DnsSubdomain.allows(text.strip_prefix("*.").unwrap_or(text)),
            Self::Schedule => is_schedule(text),
            Self::Address => formats::is_ipv4(text) || formats::is_ipv6(text),
            Self::ClusterIp => text == "None" || Self::Address.allows(text),
            Self::Cidr => formats::is_cidr(text.trim()),
        }
    }

    /// What such a value is called, and how to write one.
    fn describe(self) -> (&'static str, &'static str) {
        const KEY: &str = "use an optional `example.com/` prefix, then up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
        match self {
            Self::DnsLabel => ("name", "use up to 63 lower-case letters, digits and `-`, with no `-` at either end"),
            Self::ServiceName => (
                "name",
                "use up to 63 lower-case letters, digits and `-`, starting with a letter and not ending in `-`",
            ),
            Self::DnsSubdomain => {
                ("name", "use up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end")
            }
            Self::PathSegment => ("name", "it may not be `.` or `..`, nor contain `/` or `%`"),
            Self::LabelKey => ("label key", KEY),
            Self::LabelValue => {
                ("label value", "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end")
            }
            Self::AnnotationKey => ("annotation key", KEY),
            Self::DataKey => ("key", "use up to 253 letters, digits, `-`, `_` and `.`"),
            Self::PortNumber => ("port", "use a number from 1 to 65535"),
            Self::PortName | Self::Port => {
                ("port name", "use up to 15 lower-case letters, digits and single inner `-`, with at least one letter")
            }
            Self::Address => ("IP address", "write it like `10.0.0.1` or `fd00::1`"),
            Self::ClusterIp => ("IP address", "write it like `10.96.0.10`, or `None` for a headless Service"),
            Self::FileMode => {
                ("file mode", "start an octal mode with 0, as in `0644`; JSON needs it in decimal, as `420`")
            }
            Self::Share => ("number or percentage", "write it like `2`, with no quotes, or `25%`"),
            Self::Host => ("host", "use lower-case letters, digits, `-` and `.`, with no scheme or port"),
            Self::Schedule => ("schedule", "write minute, hour, day, month and weekday, as in `30 4 * * 1-5`"),
            Self::Count => ("count", "use 0 or more"),
            Self::Cidr => ("address range", "write it like `10.0.0.0/16`"),
        }
    }
}

/// Only the count of fields and the range of each number are judged.
fn is_schedule(text: &str) -> bool {
    const RANGES: [RangeInclusive<u32>; 5] = [0..=59, 0..=23, 1..=31, 1..=12, 0..=6];
    let fits = |(field, range): (&&str, RangeInclusive<u32>)| {
        let bounds = field.split(',').flat_map(|part| part.split('/').next().unwrap_or_default().split('-'));
        bounds.filter_map(|bound| bound.parse().ok()).all(|number| range.contains(&number))
    };
    let fields: Vec<_> = text.split_whitespace().collect();
    text.contains(['@', '=']) || (fields.len() == RANGES.len() && fields.iter().zip(RANGES).all(fits))
}

fn is_dns_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}

fn is_label_word(text: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63 && text.bytes().all(is_label_byte) && text.starts_with(is_end) && text.ends_with(is_end)
}

fn is_label_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}
