//! Reads Ruby's hash syntax as the original tasks took it: `{'name'=>'web';'ports'=>[80;443]}`.

use serde_json::{Map, Number, Value};

/// The deepest nesting that is read. JSON's reader stops at the same depth.
const DEEPEST: usize = 128;

/// Where the text stops making sense. It never quotes the text, which may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} at character {position}")]
pub struct SyntaxError {
    expected: &'static str,
    position: usize,
}

/// Reads one value. `;` and `,` both separate items, and quoted text is kept as it is.
pub fn parse(text: &str) -> Result<Value, SyntaxError> {
    let mut reader = Reader { text, rest: text };
    let value = reader.value(0)?;
    reader.skip_space();
    if reader.rest.is_empty() { Ok(value) } else { Err(reader.expected("the end")) }
}

/// Whether there is a `=>` outside quotes, which shows that the text was not meant as YAML.
pub fn has_arrow(text: &str) -> bool {
    let mut open = None;
    text.as_bytes().windows(2).any(|pair| {
        match (open, pair[0]) {
            (None, quote @ (b'\'' | b'"')) => open = Some(quote),
            (Some(quote), byte) if quote == byte => open = None,
            _ => {}
        }
        open.is_none() && pair == b"=>"
    })
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        if depth > DEEPEST {
            return Err(self.expected("no more than 128 levels of nesting"));
        }
        if self.take("{") {
            let mut entries = Map::new();
            while !self.take("}") {
                let key = self.quoted()?.ok_or_else(|| self.expected("a quoted key"))?;
                if !self.take("=>") && !self.take(":") {
                    return Err(self.expected("`=>`"));
                }
                entries.insert(key, self.value(depth + 1)?);
                self.separator('}', "`;` or `}`")?;
            }
            Ok(entries.into())
        } else if self.take("[") {
            let mut items = Vec::new();
            while !self.take("]") {
                items.push(self.value(depth + 1)?);
                self.separator(']', "`;` or `]`")?;
            }
            Ok(items.into())
        } else {
            self.quoted()?.map_or_else(|| self.word(), |text| Ok(text.into()))
        }
    }

    fn separator(&mut self, close: char, expected: &'static str) -> Result<(), SyntaxError> {
        if self.take(";") || self.take(",") || self.rest.starts_with(close) {
            Ok(())
        } else {
            Err(self.expected(expected))
        }
    }

    fn word(&mut self) -> Result<Value, SyntaxError> {
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        let value = match word {
            "true" => true.into(),
            "false" => false.into(),
            "nil" | "null" | "undef" => Value::Null,
            _ => word.parse::<Number>().map_err(|_| self.expected("a value, with any text in quotes"))?.into(),
        };
        self.rest = rest;
        Ok(value)
    }

    fn quoted(&mut self) -> Result<Option<String>, SyntaxError> {
        if self.take("'") {
            self.single_quoted().map(Some)
        } else if self.rest.starts_with('"') {
            self.double_quoted().map(Some)
        } else {
            Ok(None)
        }
    }

    /// Backslashes are text, as they were for the original tasks, except right before a quote. There each pair is one
    /// backslash, and an odd one makes the quote part of the text.
    fn single_quoted(&mut self) -> Result<String, SyntaxError> {
        let mut text = String::new();
        loop {
            let (before, after) =
                self.rest.split_once('\'').ok_or_else(|| self.expected("a closing quote for the text"))?;
            let plain = before.trim_end_matches('\\').len();
            let backslashes = before.len() - plain;
            text.push_str(&before[..plain + backslashes / 2]);
            self.rest = after;
            if backslashes.is_multiple_of(2) {
                return Ok(text);
            }
            text.push('\'');
        }
    }

    fn double_quoted(&mut self) -> Result<String, SyntaxError> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter();
        let text = strings.next().and_then(Result::ok).ok_or_else(|| self.expected("a JSON string"))?;
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text)
    }

    fn take(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
    }

    fn expected(&self, expected: &'static str) -> SyntaxError {
        SyntaxError { expected, position: self.text[..self.text.len() - self.rest.len()].chars().count() + 1 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn quote(text: &str) -> String {
        let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
        format!("'{}'", text.split('\'').map(doubled).collect::<Vec<_>>().join("\\'"))
    }

    fn write(value: &Value, separator: &str) -> String {
        match value {
            Value::Null => "nil".into(),
            Value::String(text) => quote(text),
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| write(item, separator)).collect::<Vec<_>>().join(separator))
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{}=>{}", quote(key), write(value, separator)));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(separator))
            }
            other => other.to_string(),
        }
    }

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"([ a;,:'"\\{}\[\]\n]|=>|\PC){0,8}"#;
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(value in values(), separator in " ?[;,]\n?") {
            prop_assert_eq!(parse(&write(&value, &separator)), Ok(value.clone()));
            prop_assert_eq!(parse(&value.to_string()), Ok(value));
        }

        #[test]
        fn damaged_text_is_read_or_refused_at_a_place_within_it(value in values(), at: prop::sample::Index, stray: char) {
            let mut text: Vec<char> = write(&value, ";").chars().collect();
            *at.get_mut(&mut text) = stray;
            if let Err(error) = parse(&text.iter().collect::<String>()) {
                prop_assert!(error.position <= text.len() + 1);
            }
        }
    }

    #[test]
    fn quoted_text_is_kept() {
        let parsed = parse(r#"{'a'=>'x;y,z=>"w"'; 'b' => '\\host\n'; 'c'=>'it\'s'}"#);
        assert_eq!(parsed, Ok(json!({"a": "x;y,z=>\"w\"", "b": r"\\host\n", "c": "it's"})));
    }

    #[test]
    fn a_mistake_is_placed_and_not_quoted() {
        assert_eq!(
            parse("{'é'=>secret}").unwrap_err().to_string(),
            "expected a value, with any text in quotes at character 7"
        );
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert_eq!(parse(&"[".repeat(1_000_000)).unwrap_err().position, DEEPEST + 2);
    }
}
