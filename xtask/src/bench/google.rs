//! GKE On-Prem against the emulator: a plan of many clusters, and one call beside gcloud.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::delay;
use super::lab::Lab;
use super::measure::{Time, heading, is_installed, succeed};

const CLUSTERS: usize = 50;
const POOLS: usize = 4;

struct Emulator(Child);

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn run(lab: &Lab) -> Result<()> {
    let mut emulator =
        Emulator(lab.windlass(&["sandbox", "gke", "--operation-time", "0s"]).stdout(Stdio::piped()).spawn()?);
    let near = BufReader::new(emulator.0.stdout.as_mut().context("no output")?)
        .lines()
        .next()
        .context("the emulator did not start")??;
    let far = delay::far_from(&near)?;
    let folder = lab.scratch();
    std::fs::create_dir(&folder)?;
    std::fs::write(
        folder.join("windlass.yaml"),
        "name: many\nvars: {version: 1.33.200-gke.70}\ngoogle: {project: acme-edge, location: us-west1}",
    )?;
    let sites = (0..CLUSTERS).map(site).collect::<Result<String>>()?;
    std::fs::write(folder.join("all.yaml"), example("admin/vmware.yaml")? + &sites)?;
    let windlass = |endpoint: &str, arguments: &[&str]| {
        let mut command = lab.windlass(arguments);
        command.current_dir(&folder).env("GCP_API_ENDPOINT", endpoint).env("GCP_ACCESS_TOKEN", "any");
        command
    };
    succeed(&mut windlass(&near, &["apply", "--yes"]))?;

    heading(&["GKE On-Prem", "windlass", "gcloud", "gcloud ÷ windlass"]);
    let plan = Time::median(9, |_| Time::of(&mut windlass(&far, &["plan", "--detailed-exitcode"])))?;
    println!("| plan of {CLUSTERS} clusters with {POOLS} pools each, no changes, 20 ms | {plan} | | |");
    let get = [
        "call",
        "gkeonprem.projects.locations.vmwareClusters.get",
        "name=projects/acme-edge/locations/us-west1/vmwareClusters/s0",
    ];
    let ours = Time::median(21, |_| Time::of(&mut windlass(&near, &get)))?;
    let config = lab.scratch();
    let theirs =
        is_installed("gcloud").then(|| Time::median(5, |_| Time::of(&mut gcloud(&near, &config)))).transpose()?;
    let (time, gain) = theirs.map(|theirs| (theirs.to_string(), theirs.over(ours))).unwrap_or_default();
    println!("| get one cluster, loopback | {ours} | {time} | {gain} |");
    Ok(())
}

fn example(file: &str) -> Result<String> {
    Ok(std::fs::read_to_string(format!("{}/examples/fleet/{file}", crate::ROOT))?)
}

fn site(number: usize) -> Result<String> {
    let text = example("sites/vmware.yaml")?;
    let text = text.replace("${{ cluster.name }}", &format!("s{number}")).replace("${{ cluster.vars.town }}", "a town");
    let text = text.replace("${{ cluster.vars.net }}", &format!("10.70.{number}"));
    let (cluster, pool) = text.split_once("---\n").context("the example has no pool")?;
    let pools = (0..POOLS)
        .map(|pool_number| format!("---\n{}", pool.replace("name: workers", &format!("name: pool-{pool_number}"))));
    Ok(format!("---\n{cluster}{}", pools.collect::<String>()))
}

/// gcloud with everything turned off that would reach beyond the emulator.
fn gcloud(endpoint: &str, config: &std::path::Path) -> Command {
    let mut command = Command::new("gcloud");
    command.args(["container", "vmware", "clusters", "describe", "s0", "--project=acme-edge", "--location=us-west1"]);
    command.env("CLOUDSDK_CONFIG", config).envs([
        ("CLOUDSDK_API_ENDPOINT_OVERRIDES_GKEONPREM", format!("{endpoint}/").as_str()),
        ("CLOUDSDK_AUTH_ACCESS_TOKEN", "any"),
        ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true"),
        ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false"),
        ("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true"),
        ("CLOUDSDK_SURVEY_DISABLE_PROMPTS", "true"),
    ]);
    command
}
