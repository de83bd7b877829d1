//! A document means what it means to kubectl.

use std::path::Path;

use serde_json::{Value, json};
use windlass_sources::read_file;
use windlass_stack::read_text;

use crate::folder::{Folder, line_and_column, names, object, says};

#[track_caller]
fn reads(yaml: &str, expected: Value) {
    assert_eq!(read_text("test.yaml", yaml), Ok(vec![expected]), "{yaml}");
}

#[track_caller]
fn refused(yaml: &str, words: &str) {
    says(&read_text("test.yaml", yaml).expect_err(yaml), words);
}

#[test]
fn words_are_booleans_and_null_in_three_spellings_only() {
    reads("[Y, Yes, ON, n, NO, Off, yEs, 'no', T]", json!([true, true, true, false, false, false, "yEs", "no", "T"]));
    reads("{a: ~, b: Null, c: , d: nUll, e: none}", json!({"a": null, "b": null, "c": null, "d": "nUll", "e": "none"}));
}

#[test]
fn integers_have_four_bases_and_underscores() {
    reads(
        "[0600, 0o20, 0xff, -0b11, 2_500, +7, 098, 0x, _2, 0x+1]",
        json!([384, 16, 255, -3, 2500, 7, 98, "0x", "_2", "0x+1"]),
    );
    reads("[9007199254740995, 9223372036854775808]", json!([9007199254740995_i64, 9223372036854775808.0]));
}

#[test]
fn whole_floats_become_integers_and_lookalikes_stay_text() {
    reads("[2.0, 3., 2e2, 1.30, .25, -0.0, 7e-999]", json!([2, 3, 200, 1.3, 0.25, 0, 0]));
    let text = ["9e999", "22:22", "1.2.3", "2031-05-06", "250m", "+inf", "-nan", "."];
    reads(&format!("[{}]", text.join(", ")), json!(text));
    refused("a: -.Inf", "infinity");
}

#[test]
fn keys_become_text_after_they_are_resolved() {
    reads(
        "{off: a, 0x10: b, 2.50: c, 2e6: d, 'on': e}",
        json!({"false": "a", "16": "b", "2.5": "c", "2e+06": "d", "on": "e"}),
    );
    reads("{a:b, c:}", json!({"a:b": null, "c:": null}));
    refused("null: a", "key cannot be null");
    refused("tag: {{ version }}", "render templates first");
}

#[test]
fn a_merge_overrides_what_is_above_it_and_the_first_map_wins() {
    reads(
        "- &a {p: 1}\n- &b {p: 2, q: 2}\n- {q: 0, <<: [*a, *b]}\n- {<<: *b, p: 3}",
        json!([{"p": 1}, {"p": 2, "q": 2}, {"p": 1, "q": 2}, {"p": 3, "q": 2}]),
    );
    reads("'<<': 1", json!({"<<": 1}));
    refused("<<: [1]", "only merge maps");
    refused("&a {b: *a}", "its own anchor");
    refused("a: &a 1\n---\nb: *a", "unknown anchor");
}

#[test]
fn tags_decide_the_type() {
    reads("- !!str 010\n- !!int '010'\n- !Custom 5\n- !!binary b2s=\n- !!str\n", json!(["010", 8, "5", "ok", ""]));
    refused("a: !!bool maybe", "not a boolean");
}

#[test]
fn blocks_quotes_and_escapes_are_read() {
    reads("a: >-\n  b\n  c\nd: |\n  ---\n  e", json!({"a": "b c", "d": "---\ne\n"}));
    reads(r#"["\x42\u00fc\\/", 'it''s']"#, json!(["Bü\\/", "it's"]));
    refused(r#"a: "\/""#, "escape");
    refused("a: b\u{7}", "U+0007");
    refused("a:\n\tb: 1", "indent with spaces");
}

#[test]
fn spellings_that_only_yaml_1_1_allows_are_read() {
    reads(
        "a: \"it\\'s\"# note\nb: [cat, -]\nc: [d:, e:]\nf: 'g\\'",
        json!({"a": "it's", "b": ["cat", "-"], "c": ["d:", "e:"], "f": "g\\"}),
    );
    assert_eq!(line_and_column(&read_text("t", "a: 1\n---\nb: [-]\nc: d: e").unwrap_err()).0, 4);
}

#[test]
fn text_pasted_from_elsewhere_is_refused_with_its_cause() {
    refused("```yaml\na: 1\n```", "Markdown fence");
    refused("a:\u{a0}1\nb: 2", "no-break space");
    refused("// settings\n{\"a\": 1}", "JSON has none");
    refused("a: 1\n<<<<<<< HEAD\nb: 2\n", "merge conflict");
}

#[test]
fn documents_are_split_at_dashes_and_none_is_dropped() {
    assert_eq!(
        read_text("t", "---\n# c\n--- # d\na: 1\n...\n---\n\u{feff}b: 2\n---"),
        Ok(vec![json!({"a": 1}), json!({"b": 2})])
    );
    refused("a: 1\n--- b: 2", "only a comment may follow");
    refused("a: 1\n...\nb: 2", "---");
}

#[test]
fn json_may_be_several_values_with_its_own_escapes() {
    let text = "{\"a\":\"\\/\\ud83d\\udea2\"}{\n\t\"b\"\n:\t[1.0,-2e1]}\n{}";
    assert_eq!(read_text("t.json", text), Ok(vec![json!({"a": "/🚢"}), json!({"b": [1, -20]}), json!({})]));
    let problem = read_text("t.json", "{\n  \"a\": 1 // one\n}").unwrap_err();
    says(&problem, "invalid JSON");
    assert_eq!(line_and_column(&problem), (2, 10));
}

#[test]
fn marks_line_ends_and_utf_16_change_nothing() {
    let text = "a: |\n  é\n  b\n---\nc: 1\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let folder = Folder::with(&[("crlf", &marked), ("cr", &text.replace('\n', "\r"))]);
    folder.write("le", marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    folder.write("be", marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    for name in ["crlf", "cr", "le", "be"] {
        assert_eq!(read_file(&folder.path(name), &mut Vec::new()), read_text("t", text), "{name}");
    }
    folder.write("latin", b"a: 1\nb: caf\xe9\n");
    let problem = read_file(&folder.path("latin"), &mut Vec::new()).unwrap_err();
    says(&problem, "not UTF-8");
    assert_eq!(line_and_column(&problem), (2, 7));
}

#[test]
fn surprises_are_warned_of_where_they_are() {
    let text = object("a") + "data:\n  country: NO\n  mode: 0755\n  on: x\n  a: b\n  a: c\nimmutable: yes\n";
    let problems = Folder::with(&[("a.yaml", &text)]).load().problems;
    assert!(!problems.iter().any(|problem| problem.is_error()));
    let seen: Vec<_> = problems.iter().map(|problem| (line_and_column(problem), problem.message.as_str())).collect();
    let expected = [
        ((5, 12), "the value `NO` is read as false"),
        ((6, 9), "the value `0755` is read as 493"),
        ((7, 3), "the key `on` is read as true"),
        ((9, 3), "duplicate key `a`: only the last value counts"),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn lists_stand_for_their_items() {
    let text = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: SecretList, items: [{metadata: {name: inner}}]}\n\
                - {apiVersion: example.com/v1, kind: AllowList, metadata: {name: custom}}\n";
    let stack = Folder::with(&[("a.yaml", text)]).stack();
    assert_eq!(names(&stack), ["inner", "custom"]);
    assert_eq!(stack.documents[0].body.value["kind"], "Secret");
}

#[test]
#[ignore = "needs WINDLASS_TEST_SHARED"]
fn the_shared_readings_of_kubectl_all_agree() {
    let file = Path::new(&std::env::var_os("WINDLASS_TEST_SHARED").unwrap()).join("data/yaml-readings.json");
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    // Go prints a large float with no point or exponent, which reads back here as an integer.
    fn same(ours: &Value, recorded: &Value) -> bool {
        match (ours, recorded) {
            (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
            (Value::Object(a), Value::Object(b)) => {
                a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
            }
            _ => ours == recorded || (!recorded.is_i64() && ours.is_f64() && ours.as_f64() == recorded.as_f64()),
        }
    }
    assert!(!cases.is_empty());
    let disagreements = cases.iter().filter_map(|case| match read_text("case.yaml", case["yaml"].as_str()?) {
        Ok(documents) if case["error"] != true && same(&documents[0]["spec"], &case["reads_as"]) => None,
        Err(_) if case["error"] == true => None,
        read => Some(format!("{}: {read:?}", case["name"])),
    });
    assert_eq!(disagreements.collect::<Vec<_>>(), [""; 0]);
}
