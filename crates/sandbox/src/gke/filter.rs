//! List filters: the part of AIP-160 that is comparisons joined by `AND`.

use heck::ToLowerCamelCase;
use serde_json::Value;

use super::name::Name;
use super::status::Status;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Equals,
    Differs,
    Has,
}

#[derive(Debug, PartialEq)]
struct Comparison {
    path: Vec<String>,
    operator: Operator,
    value: String,
}

#[derive(Debug, PartialEq)]
pub(super) struct Filter(Vec<Comparison>);

impl Filter {
    pub fn parse(text: &str) -> Result<Self, Status> {
        let mut comparisons = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (comparison, after) = comparison(rest).ok_or_else(|| {
                let supported = "the emulator knows FIELD=VALUE, FIELD!=VALUE and FIELD:VALUE, joined by AND";
                Status::invalid("filter", format!("cannot read {rest:?}; {supported}"))
            })?;
            comparisons.push(comparison);
            rest = after.trim_start().strip_prefix("AND ").unwrap_or(after).trim_start();
        }
        Ok(Self(comparisons))
    }

    /// Whether it keeps only items in which a top-level field has this value.
    pub fn requires(&self, field: &str, value: &str) -> bool {
        self.0.iter().any(|it| it.path == [field] && it.operator == Operator::Equals && it.value == value)
    }

    pub fn keeps(&self, item: &Value) -> bool {
        self.0.iter().all(|Comparison { path, operator, value }| {
            let field = path.iter().fold(item, |item, key| item.get(key).unwrap_or(&item[key.to_lower_camel_case()]));
            match (operator, field) {
                (Operator::Equals, _) => equals(field, value),
                (Operator::Differs, _) => !equals(field, value),
                (Operator::Has, _) if value == "*" => !field.is_null(),
                (Operator::Has, Value::Object(entries)) => entries.contains_key(value),
                (Operator::Has, Value::Array(items)) => items.iter().any(|item| equals(item, value)),
                (Operator::Has, _) => field.as_str().is_some_and(|text| text.contains(value)),
            }
        })
    }
}

fn equals(field: &Value, value: &str) -> bool {
    match field {
        Value::Null => ["", "0", "false"].contains(&value),
        Value::String(text) => Name::new(text).is(value),
        other => value.parse::<Value>().is_ok_and(|value| value == *other),
    }
}

fn comparison(text: &str) -> Option<(Comparison, &str)> {
    let (first, mut rest) = word(text, ".=!:<>()")?;
    let mut path = vec![first];
    while let Some(after) = rest.strip_prefix('.') {
        let (segment, after) = word(after, ".=!:<>()")?;
        path.push(segment);
        rest = after;
    }
    let operators = [("!=", Operator::Differs), ("=", Operator::Equals), (":", Operator::Has)];
    let (operator, rest) =
        operators.into_iter().find_map(|(sign, operator)| Some((operator, rest.trim_start().strip_prefix(sign)?)))?;
    let (value, rest) = word(rest.trim_start(), "()")?;
    Some((Comparison { path, operator, value }, rest))
}

/// Quoted text, or a bare word that ends at a space or at one of `stops`.
fn word<'a>(text: &'a str, stops: &str) -> Option<(String, &'a str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"').map(|(word, rest)| (word.to_owned(), rest));
    }
    let end = text.find(|next: char| next.is_whitespace() || stops.contains(next)).unwrap_or(text.len());
    (end > 0).then(|| (text[..end].to_owned(), &text[end..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_quoted_value_is_only_ever_data(value in "[a-zé =!:.()AND]{0,20}") {
            let filter = Filter::parse(&format!("display_name = \"{value}\" AND done=false")).unwrap();
            let (same, other) = (json!({"displayName": value}), json!({"displayName": format!("{value}x")}));
            prop_assert!(filter.keeps(&same) && !filter.keeps(&other));
        }

        #[test]
        fn any_text_is_read_or_refused_by_name(text in "[aé =!:.\"()*AND]{0,20}") {
            if let Err(refusal) = Filter::parse(&text) {
                prop_assert!(refusal.message().contains("'filter'"));
            }
        }
    }
}
