//! The parameters that are ours, and not an operation's.

/// Names, each with its Puppet type and its description.
pub type Options = &'static [(&'static str, &'static str, &'static str)];

pub const TEXT: &str = "String[1]";
pub const TEXT_OR_HASH: &str = "Variant[String[1], Hash]";
pub const TEXT_OR_STRUCTURE: &str = "Variant[String[1], Hash, Array]";
const NAMES: &str = "Variant[String[1], Array[String[1]]]";
const CONSENT: &str = "Variant[Boolean, String[1], Array[String[1], 1]]";

/// Those that Bolt must keep out of its logs. Any of them may hold a secret.
pub const SENSITIVE: [&str; 6] = ["token", "google_token", "arguments", "body", "vars", "state"];

pub const CLUSTER: Options = &[
    ("kube_api", TEXT, "The API server's URL, unless the target has one"),
    ("token", TEXT, "A bearer token"),
    ("ca_file", TEXT, "The server's certificate authority"),
    ("insecure_skip_tls_verify", "Boolean", "Believe any server"),
];

pub const GOOGLE: Options = &[
    ("google_token", TEXT, "A Google access token, in place of the environment's credentials"),
    ("google_endpoint", TEXT, "Replaces the root URL of Google's APIs"),
];

pub const WAIT: Options = &[
    ("wait", "Boolean", "Follow a Google operation to its end"),
    ("timeout", TEXT, "How long to follow it, such as 90m"),
];

pub const PATCH: Options = &[("patch_type", "Enum['json', 'merge', 'strategic', 'apply']", "The kind of patch")];

pub const CALL: Options = &[
    ("operation", TEXT, "An operationId, a task's name or a Discovery id"),
    ("arguments", TEXT_OR_HASH, "Its path and query parameters"),
    ("body", TEXT_OR_STRUCTURE, "Its body, or the path of a file that holds it"),
];

pub const STACK: Options = &[
    ("path", TEXT, "The stack's folder, on the machine that runs the task"),
    ("stack", TEXT, "The stack's name, in place of the one in windlass.yaml"),
    ("namespace", TEXT, "The stack's namespace"),
    ("vars", TEXT_OR_HASH, "Variables"),
    ("cluster", NAMES, "Only the entries of clusters that match"),
    ("target", NAMES, "Only these addresses"),
    ("prune", "Boolean", "Let one file stand for the whole stack"),
    ("thorough", "Boolean", "Dry-run every object"),
    ("kubeconfig", TEXT, "A kubeconfig, in place of kube_api"),
    ("context", TEXT, "The kubeconfig's context"),
    ("project", TEXT, "The project of Google resources that name none"),
    ("location", TEXT, "The location of Google resources that name none"),
    ("state", TEXT, "The store: a SQLite file or a PostgreSQL URL"),
];

pub const APPLY: Options = &[
    ("adopt", CONSENT, "Take over resources that are not this stack's: true, or their addresses"),
    ("force_conflicts", CONSENT, "Override fields that someone else changed: true, or addresses"),
    ("replace", CONSENT, "Delete and re-create resources: true, or their addresses"),
    ("allow_data_loss", CONSENT, "Delete resources that hold data: true, or their addresses"),
    ("wait", "Boolean", "Wait until everything is ready, as is the default"),
    ("timeout", TEXT, "How long one wait may take, such as 10m"),
    ("lock_timeout", TEXT, "How long to wait for another run; 5m by default"),
];
