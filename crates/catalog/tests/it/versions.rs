use std::collections::BTreeSet;

use windlass_catalog::{Availability, KubeVersion, builtin};

fn version(text: &str) -> KubeVersion {
    text.parse().unwrap()
}

#[test]
fn versions_are_read_as_people_and_servers_write_them() {
    for text in ["1.31", "v1.31.2", "1.31.100-gke.136", "1.31+"] {
        assert_eq!(version(text).minor(), 31);
    }
    for text in ["1.16", "2.20", "31", "1.", "latest"] {
        assert!(text.parse::<KubeVersion>().is_err(), "{text}");
    }
}

#[test]
fn fields_are_checked_against_a_schema_at_least_as_new() {
    let schemas = ["1.17", "1.18", "1.21", "1.22", "1.40"].map(|text| version(text).schema_version().minor());
    assert_eq!(schemas, [17, 21, 21, 34, 34]);
}

#[test]
fn a_kind_comes_and_goes_at_its_exact_minor() {
    let cron_job = |minor, api_version| version(minor).availability(api_version, "CronJob");
    assert_eq!(cron_job("1.20", "batch/v1"), Some(Availability::Since(version("1.21"))));
    assert_eq!(cron_job("1.24", "batch/v1beta1"), Some(Availability::Served));
    assert_eq!(cron_job("1.25", "batch/v1beta1"), Some(Availability::RemovedIn(version("1.25"))));
    assert_eq!(cron_job("1.25", "example.com/v1"), None);
}

/// The two old descriptions came from servers with every API turned on, and the newest from one with default flags.
#[test]
fn the_table_agrees_with_what_real_servers_described() {
    for version in KubeVersion::BUILT_IN {
        let is_on = |availability| {
            availability == Availability::Served
                || (availability == Availability::OffByDefault && version != KubeVersion::NEWEST)
        };
        let listed: BTreeSet<_> =
            version.kinds().filter(|(_, availability)| is_on(*availability)).map(|(gvk, _)| gvk).collect();
        let described: BTreeSet<_> = builtin::kubernetes(version).kinds().map(|kind| kind.gvk.clone()).collect();
        assert_eq!(
            listed.symmetric_difference(&described).map(ToString::to_string).collect::<Vec<_>>(),
            [""; 0],
            "{version}"
        );
    }
}
