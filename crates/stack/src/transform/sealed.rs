//! Keeps secret and unknown marks on their values while a document is rearranged.
//!
//! A mark is a path, and a patch moves values. So each marked value is swapped for a token until the work is done.

use serde_json::Value;
use windlass_model::{FieldPath, Marked, Step};

/// What a token starts with. Text that happens to start so is sealed too.
const TOKEN: char = '\0';

/// A value that a token stands for.
#[derive(Clone)]
pub(super) struct Sealed {
    pub value: Value,
    pub is_secret: bool,
    pub is_unknown: bool,
}

#[derive(Default)]
pub(super) struct Seals(Vec<Sealed>);

impl Seals {
    /// The value, with a token for each marked scalar.
    pub fn seal(&mut self, mut marked: Marked) -> Value {
        let mut value = marked.value.take();
        self.seal_below(&mut value, &mut FieldPath::default(), &marked);
        value
    }

    fn seal_below(&mut self, value: &mut Value, path: &mut FieldPath, marks: &Marked) {
        if each_part(value, path, &mut |part, path| self.seal_below(part, path, marks)) {
            return;
        }
        let [is_secret, is_unknown] = [&marks.secret, &marks.unknown].map(|all| all.iter().any(|it| it.covers(path)));
        // In a patch, null removes a field.
        if (is_secret && !value.is_null()) || is_unknown || value.as_str().is_some_and(|it| it.starts_with(TOKEN)) {
            *value = self.token(Sealed { value: value.take(), is_secret, is_unknown });
        }
    }

    pub fn token(&mut self, sealed: Sealed) -> Value {
        self.0.push(sealed);
        format!("{TOKEN}{}", self.0.len() - 1).into()
    }

    /// What a token stands for.
    pub fn get(&self, value: &Value) -> Option<&Sealed> {
        self.0.get(value.as_str()?.strip_prefix(TOKEN)?.parse::<usize>().ok()?)
    }

    /// A scalar's real value, to compare and never to copy.
    pub fn peek<'a>(&'a self, value: &'a Value) -> &'a Value {
        self.get(value).map_or(value, |sealed| &sealed.value)
    }

    /// The same for text. Anything else is empty.
    pub fn text<'a>(&'a self, value: &'a Value) -> &'a str {
        self.peek(value).as_str().unwrap_or_default()
    }

    /// The real value, with its marks where their values are now.
    pub fn open(&self, mut value: Value) -> Marked {
        let mut marks = Marked::default();
        self.open_below(&mut value, &mut FieldPath::default(), &mut marks);
        Marked { value, ..marks }
    }

    fn open_below(&self, value: &mut Value, path: &mut FieldPath, marks: &mut Marked) {
        each_part(value, path, &mut |part, path| self.open_below(part, path, marks));
        if let Some(sealed) = self.get(value) {
            marks.secret.extend(sealed.is_secret.then(|| path.clone()));
            marks.unknown.extend(sealed.is_unknown.then(|| path.clone()));
            *value = sealed.value.clone();
        }
    }
}

/// Visits the entries of a map or the items of a list, and returns whether the value is either.
fn each_part(value: &mut Value, path: &mut FieldPath, visit: &mut dyn FnMut(&mut Value, &mut FieldPath)) -> bool {
    let mut below = |step: Step, part: &mut Value| {
        path.0.push(step);
        visit(part, path);
        path.0.pop();
    };
    match value {
        Value::Object(map) => map.iter_mut().for_each(|(key, part)| below(key.as_str().into(), part)),
        Value::Array(items) => items.iter_mut().enumerate().for_each(|(index, item)| below(index.into(), item)),
        _ => return false,
    }
    true
}
