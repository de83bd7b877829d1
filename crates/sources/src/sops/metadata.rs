//! What a file's `sops` block says.

use serde_json::Value;

/// The fields that name a holder of the data key: age, PGP, AWS, Google, Azure, Vault and Huawei.
const RECIPIENTS: [&str; 7] = ["recipient", "fp", "arn", "resource_id", "vault_url", "vault_address", "key_id"];

/// The fields of the block by their own names. dotenv and INI files spell a nested one `age__list_0__map_enc`.
pub(super) struct Metadata<'a>(Vec<(&'a str, &'a Value)>);

impl<'a> Metadata<'a> {
    pub fn of(document: &'a Value) -> Self {
        fn gather<'a>(name: &'a str, value: &'a Value, fields: &mut Vec<(&'a str, &'a Value)>) {
            match value {
                Value::Object(map) => map.iter().for_each(|(name, value)| gather(name, value, fields)),
                Value::Array(items) => items.iter().for_each(|item| gather(name, item, fields)),
                _ => fields.push((name.rsplit("__map_").next().unwrap_or(name), value)),
            }
        }
        let mut fields = Vec::new();
        gather("", &document[super::BLOCK], &mut fields);
        Self(fields)
    }

    fn texts(&self, wanted: impl Fn(&str) -> bool) -> Vec<&'a str> {
        self.0.iter().filter(|(name, _)| wanted(name)).filter_map(|&(_, value)| value.as_str()).collect()
    }

    pub fn text(&self, field: &str) -> &'a str {
        self.texts(|name| name == field).pop().unwrap_or_default()
    }

    /// As sops spells it, also if a formatter has spelt it otherwise. The MAC is tied to it.
    pub fn last_modified(&self) -> String {
        let written = self.text("lastmodified");
        written.parse::<jiff::Timestamp>().map_or_else(|_| written.to_owned(), |time| time.to_string())
    }

    pub fn mac_only_encrypted(&self) -> bool {
        self.0.iter().any(|&(name, value)| name == "mac_only_encrypted" && (*value == true || *value == "true"))
    }

    /// The data key, encrypted for each recipient.
    pub fn wrapped_keys(&self) -> Vec<&'a str> {
        self.texts(|name| name == "enc")
    }

    pub fn names_a_vault(&self) -> bool {
        self.0.iter().any(|(name, _)| name.to_lowercase().ends_with("vault_address"))
    }

    pub fn recipients(&self) -> Vec<&'a str> {
        self.texts(|name| RECIPIENTS.contains(&name))
    }
}
