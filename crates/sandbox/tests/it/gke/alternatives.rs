//! Each alternative changes what a client sees, so that a test which selects it tests something.

#![expect(clippy::unwrap_used, reason = "a helper of tests should panic where it fails")]

use std::time::Duration;

use serde_json::{Value, json};
use windlass_sandbox::gke::{Alternative, EmulatorSettings};

use super::client::{ADMIN, Api, POOL, SITE, creation, name};
use super::samples::{self, V30, V32, with};

/// Whether the service behaves as the alternative says.
async fn shows(api: &Api, alternative: Alternative) -> bool {
    let other = "vmwareClusters/other";
    let cluster_with = |path, value| with(samples::vmware_cluster(V32), path, value);
    let rename = async |query: &str| api.send("PATCH", &format!("{POOL}?{query}"), json!({"displayName": "x"})).await;
    match alternative {
        Alternative::TerseErrors => api.patch(POOL, "nothing", json!({})).await.unwrap_err()["details"].is_null(),
        Alternative::EarlyPreflight => {
            let failing = cluster_with("annotations", json!({"sandbox.windlass/fail": "preflight"}));
            api.send("POST", &creation(other), failing).await.is_err()
        }
        Alternative::BusyAborts => {
            rename("").await.unwrap();
            rename("validateOnly=true").await.is_err_and(|error| error["status"] == "ABORTED")
        }
        Alternative::NoProgress => rename("").await.unwrap()["metadata"]["progress"].is_null(),
        Alternative::ForgottenChecks => api.try_get(name(&rename("validateOnly=true").await.unwrap())).await.is_err(),
        Alternative::LateUpdates => {
            rename("").await.unwrap();
            api.get(POOL).await["displayName"].is_null()
        }
        Alternative::CancelIgnored => {
            let operation = rename("").await.unwrap();
            api.send("POST", &format!("{}:cancel", name(&operation)), json!({})).await.unwrap();
            api.get(name(&operation)).await["metadata"]["requestedCancellation"].is_null()
        }
        Alternative::UnknownAdmins => api
            .create(other, cluster_with("adminClusterMembership", samples::membership("unknown").into()))
            .await
            .is_ok(),
        Alternative::UnforcedRemoval => api.delete(SITE).await.is_ok(),
        Alternative::GlobalMemberships => api.get(SITE).await["fleet"].to_string().contains("/global/"),
        Alternative::ExactMemberships => {
            let global = samples::membership("admin").replace("us-west1", "global");
            api.create(other, cluster_with("adminClusterMembership", global.into())).await.is_err()
        }
        Alternative::KeptAnnotations => {
            api.patch(POOL, "annotations", json!({"annotations": {"ours": "1"}})).await.unwrap();
            api.delete(&format!("{POOL}:unenroll")).await.unwrap();
            let enroll = format!("{SITE}/vmwareNodePools:enroll");
            api.write("POST", &enroll, json!({"vmwareNodePoolId": "workers"})).await.unwrap()["annotations"]["ours"]
                == "1"
        }
        Alternative::NarrowSkew => {
            let query = format!(
                "vmwareClusters:queryVersionConfig?createConfig.adminClusterName={}",
                name(&api.get(ADMIN).await)
            );
            !api.send("POST", &query, Value::Null).await.unwrap().to_string().contains(V30)
        }
        Alternative::AlwaysPlatformConfig => api.get(ADMIN).await["platformConfig"].is_object(),
        Alternative::ShallowMasks => api.patch(SITE, "upgradePolicy.controlPlaneOnly", json!({})).await.is_err(),
        Alternative::EmptyMessages => {
            api.patch(SITE, "", json!({"autoRepairConfig": {"enabled": true}})).await.unwrap();
            api.patch(SITE, "autoRepairConfig.enabled", json!({})).await.unwrap()["autoRepairConfig"].is_object()
        }
        Alternative::NoPoolDefaults => api.get(POOL).await["config"]["cpus"].is_null(),
        Alternative::FewRegions => api.try_get("projects/acme/locations/europe-west1").await.is_err(),
        Alternative::NoServiceAgent => api.try_get("vmwareClusters").await.is_err(),
    }
}

/// These are seen while an operation runs, so theirs must not end.
const WHILE_RUNNING: [Alternative; 3] = [Alternative::BusyAborts, Alternative::LateUpdates, Alternative::CancelIgnored];

#[tokio::test]
async fn each_alternative_shows_only_when_it_is_selected() {
    for alternative in Alternative::ALL {
        for is_selected in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let alternatives = Vec::from_iter(is_selected.then_some(alternative));
            let settings = EmulatorSettings {
                alternatives,
                state_file: Some(folder.path().join("state")),
                ..EmulatorSettings::default()
            };
            let api = Api::with(settings.clone()).await;
            let membership = api.create(ADMIN, samples::vmware_admin(V32)).await.unwrap()["fleet"]["membership"].take();
            api.create(SITE, with(samples::vmware_cluster(V32), "adminClusterMembership", membership)).await.unwrap();
            api.create(POOL, samples::vmware_pool()).await.unwrap();
            drop(api);
            let operation_time =
                if WHILE_RUNNING.contains(&alternative) { Duration::from_secs(600) } else { Duration::ZERO };
            let api = Api::with(EmulatorSettings { operation_time, ..settings }).await;
            assert_eq!(shows(&api, alternative).await, is_selected, "{alternative:?}");
        }
    }
}
