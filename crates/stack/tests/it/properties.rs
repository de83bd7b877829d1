//! Seeded properties of the reader, the writer and expressions. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` run more.

use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};
use windlass_model::{FieldPath, Part};
use windlass_stack::{read_text, to_yaml};

use crate::expressions::stack_with;
use crate::folder::{Folder, object};

const YAML_PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n  ",
    " ",
    "\t",
    "\r",
    "a",
    "é",
    "y",
    "no",
    "null",
    "~",
    "0",
    "7",
    "0x",
    "e",
    ".",
    "_",
    "+",
    "-",
    "- ",
    "---",
    "...",
    ":",
    ": ",
    ",",
    "#",
    " #",
    "'",
    "\"",
    "\\",
    "[",
    "]",
    "{",
    "}",
    "|",
    ">",
    "?",
    "? ",
    "&a ",
    "*a",
    "<<",
    "!!str ",
    "!",
    "%",
    "@",
    "`",
    "=",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\u{7f}",
    "🚢",
    "kind: Secret",
    "data: ",
    "secret(",
];
const CEL_PIECES: &[&str] = &[
    "vars",
    ".count",
    ".zones",
    ".name",
    "1",
    "0",
    "1.5",
    "9223372036854775807",
    "2u",
    "'é'",
    "b'\\xff'",
    "null",
    "true",
    "+",
    "-",
    "*",
    "/",
    "%",
    "!",
    "<",
    "==",
    "&&",
    "?",
    ":",
    " in ",
    ",",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "}}",
    "${{",
    ".map(x,",
    "x",
    "has(",
    "secret(",
    "ref('A/a')",
    ".substring(",
    ".size()",
    "int(",
    "'",
    "\\",
];

fn config() -> ProptestConfig {
    let default = ProptestConfig::default();
    let rng_seed = if default.rng_seed == RngSeed::Random { RngSeed::Fixed(6) } else { default.rng_seed };
    ProptestConfig { rng_seed, failure_persistence: None, ..default }
}

fn joined(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![20 => joined(YAML_PIECES, 6), 4 => any::<String>(), 1 => Just("k".repeat(1100))]
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_filter("a whole float is an integer", |number| number.fract() != 0.0).prop_map(Value::from),
        6 => text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn what_is_written_reads_back_the_same(value in value()) {
        let document = json!({"spec": value});
        let written = to_yaml(&document);
        prop_assert_eq!(read_text("t.yaml", &written), Ok(vec![document.clone()]), "{}", written);
        // JSON has no way to write a key that is past the limit.
        if !written.contains(&"k".repeat(1100)) {
            prop_assert_eq!(read_text("t.json", &document.to_string()), Ok(vec![document]));
        }
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_place(text in joined(YAML_PIECES, 24)) {
        let loaded = Folder::with(&[("a.yaml", &(object("a") + "data: " + &text)), ("b.yaml", &text)]).load();
        prop_assert!(loaded.problems.iter().all(|problem| problem.location.is_some() || !problem.is_error()));
        for document in loaded.documents {
            prop_assert!(document.origin.locate(&FieldPath::keys(["data", "a"]), Part::Value).is_some());
        }
    }

    #[test]
    fn any_expression_has_a_value_or_an_error_on_its_line(expression in joined(CEL_PIECES, 9)) {
        let loaded = stack_with(&Value::from(format!("${{{{ {expression} }}}}")).to_string()).load();
        prop_assert!(loaded.problems.iter().all(|problem| problem.location.as_ref().is_some_and(|at| at.line == 4)));
        prop_assert_eq!(loaded.documents.len(), 1);
    }
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_reads_what_is_written_the_same() {
    let values = prop::collection::vec(value(), 1000).new_tree(&mut TestRunner::new(config())).unwrap().current();
    let document = json!({"apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": values});
    let folder = Folder::with(&[("a.yaml", &to_yaml(&document))]);
    let output = Command::new("kubectl")
        .args(["label", "--local", "-o=json", "a=b", "-f"])
        .arg(folder.path("a.yaml"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let read: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (index, value) in values.iter().enumerate() {
        assert_eq!(read["spec"][index], *value);
    }
}
