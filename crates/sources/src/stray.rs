//! A variable's value that lost its flag is taken for a path, and must not be quoted as one.

use windlass_model::Problem;
use windlass_model::secrecy::Secrets;
use windlass_stack::LoadOptions;

/// Hides whatever may be such a value in the paths that do not exist.
pub(crate) fn scrub(problems: &mut [Problem], options: &LoadOptions) {
    let mut secrets = Secrets::default();
    for path in options.var_files.iter().chain([&options.path]).filter(|path| !path.exists()) {
        path.to_string_lossy().split_once('=').into_iter().for_each(|(_, value)| secrets.add(&value.into()));
    }
    let is_missing = !["", "-"].iter().any(|word| options.path.as_os_str() == *word) && !options.path.exists();
    if is_missing && options.vars.iter().any(|(_, text)| text.is_empty()) {
        secrets.add(&options.path.to_string_lossy().into());
    }
    problems.iter_mut().for_each(|problem| secrets.scrub_problem(problem));
}
