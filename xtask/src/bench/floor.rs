//! The least that any tool must ask of the server, sent by curl.

use std::fmt::Write;
use std::process::Command;

use anyhow::Result;

use super::lab::{Lab, Route};
use super::measure::Time;
use super::stack::{self, Stack};

/// One list of metadata for each kind.
pub fn lists(lab: &Lab, route: &Route) -> Result<Time> {
    let accept = "header = \"Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1\"";
    Time::of(&mut curl(lab, route, stack::collections().map(|path| (path, accept.to_owned())))?)
}

/// One server-side apply for each object, the Namespaces first.
pub fn writes(lab: &Lab, route: &Route, stack: &Stack) -> Result<Time> {
    let (namespaces, others): (Vec<_>, Vec<_>) =
        stack.objects.iter().partition(|object| object.collection.ends_with("/namespaces"));
    let mut total = 0.0;
    for objects in [namespaces, others] {
        let requests = objects.into_iter().map(|object| {
            let options = "request = PATCH\nheader = \"Content-Type: application/apply-patch+yaml\"\ndata-binary = ";
            (format!("{}/{}?fieldManager=curl", object.collection, object.name), format!("{options}{:?}", object.text))
        });
        total += Time::of(&mut curl(lab, route, requests)?)?.0;
    }
    Ok(Time(total))
}

/// Sends requests, each a path and its lines of curl's configuration, 32 at a time on one connection.
fn curl(lab: &Lab, route: &Route, requests: impl Iterator<Item = (String, String)>) -> Result<Command> {
    let (authority, token) = (lab.cluster.ca_file(), &lab.user.token);
    let mut config = String::new();
    for (path, options) in requests {
        config.push_str(if config.is_empty() { "" } else { "next\n" });
        writeln!(
            config,
            "url = \"{}{path}\"\ncacert = {authority:?}\noauth2-bearer = {token}\nfail\noutput = /dev/null\n{options}",
            route.url
        )?;
    }
    let file = lab.scratch();
    std::fs::write(&file, config)?;
    let mut command = Command::new("curl");
    command.args(["--no-progress-meter", "--fail-early", "--parallel", "--parallel-max", "32", "--config"]).arg(file);
    Ok(command)
}
