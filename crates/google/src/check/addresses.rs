//! Addresses and ranges, in the three ways that the API spells them.

use std::net::IpAddr;

use ipnet::IpNet;

/// What a field accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Address,
    Cidr,
    AddressOrCidr,
    CidrOrRange,
}

impl Form {
    pub fn description(self) -> &'static str {
        match self {
            Self::Address => "an address such as 10.0.0.1",
            Self::Cidr => "a range such as 10.0.0.0/16",
            Self::AddressOrCidr => "an address such as 10.0.0.1, or a range such as 10.0.0.0/28",
            Self::CidrOrRange => "a range such as 10.0.0.0/28, 10.0.0.1/32 or 10.0.0.1-10.0.0.9",
        }
    }
}

/// Consecutive addresses, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub first: IpAddr,
    pub last: IpAddr,
}

impl Span {
    pub fn parse(text: &str, form: Form) -> Option<Self> {
        if let Some((first, last)) = text.split_once('-').filter(|_| form == Form::CidrOrRange) {
            let span = Self { first: first.trim().parse().ok()?, last: last.trim().parse().ok()? };
            return (span.first <= span.last && span.first.is_ipv4() == span.last.is_ipv4()).then_some(span);
        }
        let address = text.parse().ok().filter(|_| matches!(form, Form::Address | Form::AddressOrCidr));
        let network = text.parse::<IpNet>().ok().filter(|_| form != Form::Address);
        address
            .map(|first| Self { first, last: first })
            .or(network.map(|it| Self { first: it.network(), last: it.broadcast() }))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    /// How many addresses it has, up to the most that a `u64` holds.
    pub fn size(self) -> u64 {
        let number = |address: IpAddr| match address {
            IpAddr::V4(address) => u128::from(address.to_bits()),
            IpAddr::V6(address) => address.to_bits(),
        };
        u64::try_from(number(self.last) - number(self.first)).unwrap_or(u64::MAX).saturating_add(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_takes_only_its_own_spellings() {
        let size = |text, form| Span::parse(text, form).map(Span::size);
        assert_eq!(size("10.0.0.8/29", Form::AddressOrCidr), Some(8));
        assert_eq!(size("10.0.0.250 - 10.0.1.4", Form::CidrOrRange), Some(11));
        assert_eq!(size("::/0", Form::Cidr), Some(u64::MAX));
        for (text, form) in [
            ("10.0.0.1", Form::Cidr),
            ("10.0.0.9-10.0.0.1", Form::CidrOrRange),
            ("10.0.0.1-::1", Form::CidrOrRange),
            ("10.0.0.0/8", Form::Address),
        ] {
            assert_eq!(size(text, form), None, "{text}");
        }
    }
}
