//! Text that stands for a value, and must never be written in its place. Every write is checked here, in both APIs.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::url;
use crate::{Code, FieldPath, Marked, Problem, SECRET, Step, UNKNOWN};

/// The annotation that lets a resource hold such text on purpose.
pub const LITERAL: &str = "windlass/literal";
/// The annotation that tells Flux to leave an object encrypted.
const FLUX_DECRYPT: &str = "kustomize.toolkit.fluxcd.io/decrypt";
/// How our own expressions begin. Some of these mean something to CI systems too, but not as a Secret's whole value.
const EXPRESSIONS: [&str; 6] = ["vars.", "env.", "cluster.", "ref(", "lookup(", "file("];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Placeholder {
    /// What windlass prints for a value that it does not show.
    Mask,
    /// A value that SOPS encrypted.
    Ciphertext,
    /// An expression that nothing expanded.
    Expression,
}

/// The first placeholder in a body that is about to be sent, as an error and the field that it is about.
///
/// `group` and `kind` are given because a patch does not name them. `is_escaped` tells the fields that were written
/// with `$${{`.
pub fn find_placeholder(
    body: &Marked,
    group: &str,
    kind: &str,
    is_escaped: impl Fn(&FieldPath) -> bool,
) -> Option<(Problem, FieldPath)> {
    if is_literal(&body.value) {
        return None;
    }
    let is_secret = group.is_empty() && kind == "Secret";
    let may_be_encrypted = stays_encrypted(&body.value, group, kind);
    let mut found = None;
    let may_be_encoded = is_secret || body.value.get("binaryData").is_some();
    let is_suspect = |text: &str| may_be_encoded || text.bytes().any(|byte| matches!(byte, b'(' | b'['));
    crate::path::each_text(&body.value, is_suspect, &mut |path, text| {
        let is_encoded = is_secret || path.0.first() == Some(&Step::from("binaryData"));
        let decoded = || String::from_utf8(STANDARD.decode(text.replace('\n', "")).ok()?).ok();
        let placeholder = recognise(text, is_secret).or_else(|| recognise(&is_encoded.then(decoded)??, is_secret));
        let is_meant = |placeholder: &Placeholder| match placeholder {
            _ if body.has_unknown_at(path) => true,
            Placeholder::Mask => false,
            Placeholder::Ciphertext => may_be_encrypted,
            Placeholder::Expression => is_escaped(path),
        };
        if found.is_none() {
            found = placeholder.filter(|it| !is_meant(it)).map(|it| (it.explain(path), path.clone()));
        }
    });
    found
}

/// Whether a document, or the body of a request to either API, has [`LITERAL`].
pub fn is_literal(body: &Value) -> bool {
    let says_so =
        |flag: &Value| *flag == true || flag.as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case("true"));
    [&body["metadata"], body].iter().any(|holder| says_so(&holder["annotations"][LITERAL]))
}

/// Whether something in the cluster is to decrypt a document that SOPS encrypted.
pub fn is_meant_to_stay_encrypted(document: &Value) -> bool {
    let group = document["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |it| it.0);
    is_literal(document) || is_for_an_operator(document, group, document["kind"].as_str().unwrap_or_default())
}

/// Whether ciphertext is what the object is for. An operator's own kind carries the `sops` block along, and a server
/// refuses that block on any kind that does not declare it.
fn stays_encrypted(body: &Value, group: &str, kind: &str) -> bool {
    (is_custom(group) && body["sops"].is_object()) || is_for_an_operator(body, group, kind)
}

fn is_for_an_operator(body: &Value, group: &str, kind: &str) -> bool {
    let decrypt = body["metadata"]["annotations"][FLUX_DECRYPT].as_str();
    (is_custom(group) && kind.to_lowercase().contains("sops"))
        || decrypt.is_some_and(|word| word.eq_ignore_ascii_case("disabled"))
}

fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with(".googleapis.com")
}

fn recognise(text: &str, is_in_secret: bool) -> Option<Placeholder> {
    let is_whole_expression = || {
        let inside = text.trim().strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
        inside.is_some_and(|inside| EXPRESSIONS.iter().any(|start| inside.trim_start().starts_with(start)))
    };
    if [SECRET, UNKNOWN].contains(&text.trim()) || url::passwords(text).into_iter().any(|bytes| text[bytes] == *SECRET)
    {
        Some(Placeholder::Mask)
    } else if text.split("ENC[AES256_GCM,data:").skip(1).any(|rest| rest.contains(",iv:") && rest.contains(",tag:")) {
        Some(Placeholder::Ciphertext)
    } else {
        (calls_secret(text) || (is_in_secret && is_whole_expression())).then_some(Placeholder::Expression)
    }
}

/// Whether a text has an expression that calls `secret()` or `vault.get()`.
pub fn calls_secret(text: &str) -> bool {
    let is_call = |inside: &str| {
        inside.match_indices("secret").chain(inside.match_indices("vault.get")).any(|(at, name)| {
            !inside[..at].ends_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '.'))
                && inside[at + name.len()..].trim_start().starts_with('(')
        })
    };
    let opened = text.match_indices("${{").filter(|(at, _)| !text[..*at].ends_with('$'));
    let mut rests = opened.map(|(at, open)| &text[at + open.len()..]);
    rests.any(|rest| is_call(rest.split("${{").next().and_then(|rest| rest.rsplit_once("}}")).map_or("", |it| it.0)))
}

impl Placeholder {
    fn explain(self, path: &FieldPath) -> Problem {
        let (what, cure) = match self {
            Self::Mask => ("the mask that stood for a hidden value", "fill the value in, as with `secret(env.NAME)`"),
            Self::Ciphertext => ("SOPS ciphertext", "only a whole file with its `sops` block can be decrypted"),
            Self::Expression => (
                "an expression that was not expanded",
                "a manifest's expressions are read only in a source with `expand: true`",
            ),
        };
        Problem::error(format!("`{path}` holds {what}, which would be written as the value"))
            .code(Code::Placeholder)
            .hint(format!("{cure}; if the text itself is meant, add the annotation `{LITERAL}: \"true\"`"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SEALED: &str = "ENC[AES256_GCM,data:3q2+7w==,iv:AAAA,tag:AAAA,type:str]";

    fn refuses(group: &str, kind: &str, body: Value) -> bool {
        find_placeholder(&body.into(), group, kind, |_| false).is_some()
    }

    #[test]
    fn each_placeholder_is_found_plain_or_in_base64() {
        let in_url = format!("db://app:{SEALED}@db");
        for text in [SECRET, UNKNOWN, "db://app:(secret)@db", SEALED, &in_url, "a${{ base64.encode(secret (env.A)) }}"]
        {
            assert!(refuses("", "ConfigMap", json!({"data": {"a": text}})), "{text}");
            assert!(refuses("", "Secret", json!([{"op": "add", "value": STANDARD.encode(text)}])), "{text}");
        }
        assert!(refuses("", "Secret", json!({"stringData": {"a": "${{ vars.password }}"}})));
    }

    #[test]
    fn text_that_is_only_similar_is_a_value() {
        for text in ["the key (secret)", "${{ secrets.TOKEN }}", "${{ vars.a }}", "$${{ secret(a) }}", "ENC[…]"] {
            assert!(!refuses("", "ConfigMap", json!({"data": {"a": text}})), "{text}");
        }
    }

    #[test]
    fn ciphertext_may_be_meant() {
        let annotated =
            |key: &str, word: &str| json!({"metadata": {"annotations": {key: word}}, "data": {"a": SEALED}});
        assert!(
            !refuses("", "Secret", annotated(LITERAL, "true")) && refuses("", "Secret", annotated(LITERAL, "false"))
        );
        assert!(!refuses("", "Secret", annotated(FLUX_DECRYPT, "Disabled")));
        let encrypted = json!({"spec": {"a": SEALED}, "sops": {"mac": SEALED}});
        assert!(!refuses("example.com", "Vault", encrypted.clone()) && refuses("apps", "Deployment", encrypted));
        assert!(refuses("example.com", "Database", json!({"spec": {"a": SEALED}})));
    }
}
