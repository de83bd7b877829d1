//! What a call yields.

use std::collections::HashSet;
use std::ops::ControlFlow;

use serde_json::{Value, json};
use windlass_catalog::Request;
use windlass_model::secrecy::Secrets;
use windlass_model::{FieldPath, Marked, Problem, Step};

use super::secrets::SecretParts;

/// One piece of a call's result.
#[derive(Clone, Debug)]
pub enum Output {
    /// The reply. After `Items`, it is the rest of their list, without that field.
    Value(Value),
    /// One page of a list that has several. There is at least one item.
    Items {
        /// The list's field that holds them.
        field: String,
        /// The page's items, as an array.
        items: Value,
    },
    /// One event of a watch.
    Event(Value),
    /// Some of a log, or a reply that is not JSON.
    Text(String),
    /// Something that the user should know.
    Warning(Problem),
}

/// Takes each piece as it arrives, and breaks to end the call early.
pub type Sink<'a> = &'a mut (dyn FnMut(Output) -> ControlFlow<()> + Send);

/// A call's whole result.
#[derive(Debug)]
pub struct Reply {
    /// What the API answered.
    pub value: Value,
    /// The server's warnings and ours.
    pub warnings: Vec<Problem>,
    /// If the answer holds a secret: the same answer with its secrets masked.
    pub masked: Option<Value>,
}

impl Reply {
    pub(super) fn join(outputs: impl Iterator<Item = Output>) -> Self {
        let (mut whole, mut list_field, mut text) = (None, None, None::<String>);
        let (mut all_items, mut warnings) = (Vec::new(), Vec::new());
        for output in outputs {
            match output {
                Output::Value(value) => whole = Some(value),
                Output::Items { field, mut items } => {
                    list_field = Some(field);
                    items.as_array_mut().into_iter().for_each(|items| all_items.append(items));
                }
                Output::Event(event) => all_items.push(event),
                Output::Text(more) => text.get_or_insert_default().push_str(&more),
                Output::Warning(warning) => warnings.push(warning),
            }
        }
        let value = match (whole, list_field, text) {
            (Some(Value::Object(mut list)), Some(field), _) => {
                list.insert(field, all_items.into());
                list.into()
            }
            (Some(value), ..) => value,
            (None, _, Some(text)) => text.into(),
            (None, _, None) => all_items.into(),
        };
        Self { value, warnings, masked: None }
    }
}

/// An output as the API gave it, with the paths of its secrets.
pub(super) struct Piece {
    pub output: Output,
    pub has_secret: bool,
    secret: Vec<FieldPath>,
}

impl Piece {
    fn plain(output: Output) -> Self {
        Self { output, has_secret: false, secret: Vec::new() }
    }

    fn of(value: Value, secret: Vec<FieldPath>, output: impl FnOnce(Value) -> Output) -> Self {
        let marked = Marked { value, secret, unknown: Vec::new() };
        Self { has_secret: !marked.hidden().is_empty(), output: output(marked.value), secret: marked.secret }
    }

    pub fn masked(&self) -> Output {
        let mask = |value: Value| Marked { value, secret: self.secret.clone(), unknown: Vec::new() }.masked();
        match self.output.clone() {
            Output::Value(value) => Output::Value(mask(value)),
            Output::Event(event) => Output::Event(mask(event)),
            Output::Items { field, items } => Output::Items { field, items: mask(items) },
            other @ (Output::Text(_) | Output::Warning(_)) => other,
        }
    }
}

/// Takes a call's pieces, and breaks to end it early.
pub(super) type PieceSink<'a> = &'a mut (dyn FnMut(Piece) -> ControlFlow<()> + Send);

/// The way out of a call. It finds the secrets in all that passes.
pub(super) struct Emitter<'a> {
    sink: PieceSink<'a>,
    secrets: SecretParts,
    /// Those of the request, which a warning may quote.
    sent: Secrets,
    warned: HashSet<String>,
    open: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(sink: PieceSink<'a>, secrets: SecretParts, request: &Request) -> Self {
        Self { sink, secrets, sent: Secrets::of(&secrets.in_request(request)), warned: HashSet::new(), open: true }
    }

    /// Whether the sink wants more.
    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn value(&mut self, value: Value) {
        let mut secret = self.secrets.in_object(&value);
        secret.extend(below("items", self.in_items(&value["items"])));
        self.send(Piece::of(value, secret, Output::Value));
    }

    pub fn items(&mut self, field: &str, items: Vec<Value>) {
        let items = Value::from(items);
        let secret = self.in_items(&items);
        self.send(Piece::of(items, secret, |items| Output::Items { field: field.to_owned(), items }));
    }

    pub fn event(&mut self, event: Value) {
        let secret = below("object", self.secrets.in_object(&event["object"])).collect();
        self.send(Piece::of(event, secret, Output::Event));
    }

    pub fn text(&mut self, text: String) {
        self.send(Piece::plain(Output::Text(text)));
    }

    /// Shows a request that is not sent.
    pub fn request(&mut self, root: &str, request: &Request) {
        let mut shown =
            json!({"method": request.method.as_str(), "url": format!("{root}{}", request.path_and_query())});
        if let Some(body) = &request.body {
            shown["contentType"] = json!(request.content_type);
            shown["body"] = body.clone();
        }
        let secret = below("body", self.secrets.in_request(request).secret).collect();
        self.send(Piece::of(shown, secret, Output::Value));
    }

    /// Warns once, however many pages repeat the warning.
    pub fn warn(&mut self, message: String) {
        if self.warned.insert(message.clone()) {
            self.send(Piece::plain(Output::Warning(Problem::warning(self.sent.scrub(&message)))));
        }
    }

    fn in_items(&self, list: &Value) -> Vec<FieldPath> {
        let items = list.as_array().into_iter().flatten().enumerate();
        items.flat_map(|(position, item)| below(position, self.secrets.in_object(item))).collect()
    }

    fn send(&mut self, piece: Piece) {
        self.open = self.open && (self.sink)(piece).is_continue();
    }
}

fn below(step: impl Into<Step>, paths: Vec<FieldPath>) -> impl Iterator<Item = FieldPath> {
    let step = step.into();
    paths.into_iter().map(move |path| FieldPath(std::iter::once(step.clone()).chain(path.0).collect()))
}
