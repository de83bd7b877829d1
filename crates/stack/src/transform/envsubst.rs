//! `${VAR}` in text, with the part of the shell's syntax that Flux has.

use globset::GlobBuilder;

use crate::limits::{EXPRESSION_DEPTH, FILE_BYTES};

/// The operators that may follow a name, each before any that it starts with.
const OPERATORS: [&str; 17] =
    [":=", ":-", "=", "-", "^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/", ":"];

/// Why text could not be substituted.
#[derive(Debug, PartialEq)]
pub(super) enum Error {
    Unset(String),
    Syntax,
    TooLarge,
}

/// Replaces each `${…}`, and each `$$` by `$`. `lookup` gives the value of a variable that is set.
pub(super) fn envsubst(text: &str, lookup: &mut dyn FnMut(&str) -> Option<String>) -> Result<String, Error> {
    Parser { rest: text, lookup, depth: 0 }.text(&[], true)
}

struct Parser<'a, 'l> {
    rest: &'a str,
    lookup: &'l mut dyn FnMut(&str) -> Option<String>,
    depth: usize,
}

impl Parser<'_, '_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Text up to one of `ends`. The variables in a default that is not needed may be unset.
    fn text(&mut self, ends: &[char], is_needed: bool) -> Result<String, Error> {
        let mut made = String::new();
        while let Some(next) = self.rest.chars().next().filter(|next| !ends.contains(next)) {
            if self.eat("${{") {
                // No variable starts so, and CI workflows in ConfigMaps do.
                made.push_str("${{");
            } else if self.eat("${") {
                made += &self.variable(is_needed)?;
            } else if self.eat("$$") {
                made.push('$');
            } else if self.depth > 0 && self.eat("\\/") {
                made.push('/');
            } else {
                made.push(next);
                self.rest = &self.rest[next.len_utf8()..];
            }
            if made.len() > FILE_BYTES {
                return Err(Error::TooLarge);
            }
        }
        Ok(made)
    }

    /// What follows `${`, with its `}`.
    fn variable(&mut self, is_needed: bool) -> Result<String, Error> {
        let wants_length = self.eat("#");
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let name;
        (name, self.rest) = self.rest.split_at(end);
        if name.is_empty() || self.depth == EXPRESSION_DEPTH {
            return Err(Error::Syntax);
        }
        let value = if is_needed { (self.lookup)(name) } else { Some(String::new()) };
        let operator = OPERATORS.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        let has_default = matches!(operator, ":=" | ":-" | "=" | "-");
        let is_needed = is_needed && (!has_default || value.as_ref().is_none_or(String::is_empty));
        let separator = operator.chars().next().filter(|first| !has_default && matches!(first, '/' | ':'));

        self.depth += 1;
        let first = self.text(&['}', separator.unwrap_or('}')], is_needed)?;
        let has_second = separator.is_some_and(|separator| self.eat(&separator.to_string()));
        let second = has_second.then(|| self.text(&['}'], is_needed)).transpose()?;
        self.depth -= 1;
        if !self.eat("}") {
            return Err(Error::Syntax);
        }
        if has_default {
            return Ok(value.filter(|value| !value.is_empty()).unwrap_or(first));
        }
        if value.as_ref().map_or(0, String::len).saturating_mul(second.as_ref().map_or(0, String::len)) > FILE_BYTES {
            return Err(Error::TooLarge);
        }
        let edited = edit(value.as_deref().unwrap_or_default(), operator, &first, second.as_deref());
        let edited = edited.ok_or(Error::Syntax)?;
        value.ok_or_else(|| Error::Unset(name.to_owned()))?;
        Ok(if wants_length { edited.len().to_string() } else { edited })
    }
}

fn edit(value: &str, operator: &str, first: &str, second: Option<&str>) -> Option<String> {
    let (head, tail) = value.split_at(value.ceil_char_boundary(1));
    let new = second.unwrap_or_default();
    Some(match (operator, first) {
        ("", "") => value.to_owned(),
        ("^^", "") => value.to_uppercase(),
        (",,", "") => value.to_lowercase(),
        ("^", "") => head.to_uppercase() + tail,
        (",", "") => head.to_lowercase() + tail,
        ("//", old) => value.replace(old, new),
        ("/", old) => value.replacen(old, new, 1),
        ("/#", old) => value.strip_prefix(old).map_or(value.to_owned(), |rest| format!("{new}{rest}")),
        ("/%", old) => value.strip_suffix(old).map_or(value.to_owned(), |rest| format!("{rest}{new}")),
        ("#" | "##" | "%" | "%%", pattern) => trim(value, operator, pattern)?.to_owned(),
        (":", offset) => {
            let offset: isize = offset.trim().parse().ok()?;
            let start = usize::try_from(offset).unwrap_or(value.chars().count().saturating_add_signed(offset));
            let length = second.map_or(Some(usize::MAX), |length| length.trim().parse().ok())?;
            value.chars().skip(start).take(length).collect()
        }
        _ => return None,
    })
}

/// Takes off the start (`#`) or the end (`%`) that a glob matches: the shortest, or with two signs the longest.
fn trim<'v>(value: &'v str, operator: &str, pattern: &str) -> Option<&'v str> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher();
    let cuts = (0..=value.len()).filter(|&at| value.is_char_boundary(at)).map(|at| value.split_at(at));
    let parts = cuts.map(|(start, end)| if operator.starts_with('#') { (start, end) } else { (end, start) });
    let kept = parts.filter(|(cut, _)| !cut.is_empty() && glob.is_match(cut)).map(|(_, kept)| kept);
    let kept = if operator.len() == 1 { kept.max_by_key(|it| it.len()) } else { kept.min_by_key(|it| it.len()) };
    Some(kept.unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(text: &str) -> Result<String, Error> {
        let variables = [("D", "a.example.com"), ("EMPTY", ""), ("LOOP", "${D}")];
        envsubst(text, &mut |name| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()))
    }

    #[test]
    fn each_form_gives_what_flux_gives() {
        for (text, made) in [
            ("x.${D} $D $${D} $$ ${LOOP}", "x.a.example.com $D ${D} $ ${D}"),
            (
                "${SIZE:=1Gi} ${EMPTY:-a:b/c} ${D:=${UNSET}} ${X=${D^}} [${X:=}]",
                "1Gi a:b/c a.example.com A.example.com []",
            ),
            (
                "${D/./-} ${D//./-} ${D/#a/b} ${D/%com/org} ${D//./\\/}",
                "a-example.com a-example-com b.example.com a.example.org a/example/com",
            ),
            ("${D#*.} ${D##*.} ${D%.*} ${D%%.*}", "example.com com a.example a"),
            ("${#D} ${D:2} ${D:2:2} ${D: -3} ${D^^}", "13 example.com ex com A.EXAMPLE.COM"),
            ("${{ github.sha }}", "${{ github.sha }}"),
        ] {
            assert_eq!(run(text).as_deref(), Ok(made));
        }
    }

    #[test]
    fn what_has_no_value_is_refused() {
        assert_eq!(run("${X:=${Y}}"), Err(Error::Unset("Y".into())));
        assert_eq!(run("${X^^}"), Err(Error::Unset("X".into())));
        for text in ["${D", "${}", "${a.b}", "${D:x}", "${D:?no}", &"${X:=".repeat(1000)] {
            assert_eq!(run(text), Err(Error::Syntax), "{text}");
        }
    }
}
