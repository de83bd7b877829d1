//! The store, against real PostgreSQL, psql and PgBouncer.

use url::Url;

use super::certificates::Certificates;
use crate::harness::{Project, Ran};

fn variable(name: &str) -> String {
    std::env::var(format!("WINDLASS_TEST_{name}")).unwrap()
}

fn psql(project: &Project, url: &Url, statement: &str) -> Ran {
    Ran::of(project.program("psql").args(["-Xw", url.as_str(), "-c", statement]))
}

fn open_store(project: &Project, url: &Url) -> Ran {
    project.run(&format!("history --stack shops --state {url}"))
}

/// The URL of a new database, reached through the server or pooler in this variable.
fn database(through: &str) -> Url {
    let name = format!("windlass_test_{}", fastrand::u64(..));
    psql(&Project::new(), &variable("POSTGRES").parse().unwrap(), &format!("CREATE DATABASE {name}")).succeeds();
    Url::parse(&variable(through)).unwrap().join(&name).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL: run under .ci/with-postgres"]
fn a_pinned_authority_is_the_only_one_trusted() {
    let (right, certificates) = (variable("POSTGRES_CA"), Certificates::new());
    let wrong = certificates.authority("P-256").display().to_string();
    // The server's authority stands in for a public one.
    let (project, url) = (Project::new().with_env("SSL_CERT_FILE", &right), database("POSTGRES"));
    let at = |host: &str, query: &str| {
        let mut url = url.clone();
        url.set_host(Some(host)).unwrap();
        url.set_query(Some(query));
        url
    };
    for mode in ["require", "verify-ca", "verify-full"] {
        // The certificate is for `localhost` alone.
        for (host, authority) in [("localhost", &right), ("localhost", &wrong), ("127.0.0.1", &right)] {
            let url = at(host, &format!("sslmode={mode}&sslrootcert={authority}"));
            let connects = *authority == right && (host == "localhost" || mode != "verify-full");
            assert_eq!(psql(&project, &url, "SELECT").code == Some(0), connects, "{url}");
            match connects {
                true => open_store(&project, &url).succeeds(),
                false => open_store(&project, &url).fails().says("verified TLS connection").says("its certificate is"),
            };
        }
    }
    for query in ["sslrootcert=system", "sslmode=require&sslrootcert=system", "sslmode=verify-ca"] {
        open_store(&project, &at("localhost", query)).succeeds();
        open_store(&project, &at("127.0.0.1", query)).fails().says("is for localhost, not for 127.0.0.1");
    }
    open_store(&Project::new(), &at("localhost", "sslrootcert=system")).fails().says("trusted authority");
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: run under .ci/with-postgres"]
fn a_default_pgbouncer_carries_runs_and_locks() {
    let ((project, name), url) = (Project::on(windlass_testkit::cluster(), "pooled"), database("PGBOUNCER"));
    let project = project.with_env("WINDLASS_STATE", url.as_str());
    project.write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}").run("apply --yes").succeeds();
    project.run("destroy --yes --lock-timeout 1s").succeeds();
    project.run(&format!("history --stack {name}")).succeeds().says("apply").says("destroy");
}

#[test]
#[ignore = "needs PostgreSQL: run under .ci/with-postgres"]
fn a_teammate_is_told_which_grant_is_missing_and_that_grant_is_enough() {
    let ((project, _), url) = (Project::on(windlass_testkit::cluster(), "teammate"), database("POSTGRES"));
    open_store(&project, &url).succeeds();
    let (role, mut theirs) = (format!("ana_{}", fastrand::u64(..)), url.clone());
    psql(&project, &url, &format!("CREATE ROLE {role} LOGIN PASSWORD 'theirs'")).succeeds();
    theirs.set_username(&role).and(theirs.set_password(None)).unwrap();
    // The password is found under the server's own host and port.
    let passwords = project.scratch("pgpass");
    std::fs::write(&passwords, format!("127.0.0.1:{}:*:{role}:theirs\n", url.port().unwrap())).unwrap();
    std::fs::set_permissions(&passwords, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let project = project.with_env("PGPASSFILE", passwords);

    let refusal = open_store(&project, &theirs).fails().says("permission denied for table").output();
    psql(&project, &url, &refusal.split('`').nth(1).unwrap().replace("ROLE", &role)).succeeds();
    project.write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    project.run(&format!("apply --yes --state {theirs}")).succeeds();
}
