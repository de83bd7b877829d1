//! GKE On-Prem against the emulator: a plan of many clusters, and one call beside gcloud.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::delay;
use super::lab::Lab;
use super::measure::{Time, heading, is_installed, succeed};

const CLUSTERS: usize = 50;
const POOLS: usize = 4;

/// The emulator in a process of its own, whose time is not counted as the client's.
pub struct Emulator {
    process: Child,
    pub url: String,
}

impl Emulator {
    pub fn start(lab: &Lab) -> Result<Self> {
        let process = lab.windlass(&["sandbox", "gke", "--operation-time", "0s"]).stdout(Stdio::piped()).spawn()?;
        let mut this = Self { process, url: String::new() };
        let mut lines = BufReader::new(this.process.stdout.as_mut().context("no output")?).lines();
        this.url = lines.next().context("the emulator did not start")??;
        Ok(this)
    }

    /// windlass in a stack's folder, pointed at an emulator.
    pub fn client(lab: &Lab, endpoint: &str, folder: &Path, arguments: &[&str]) -> Command {
        let mut command = lab.windlass(arguments);
        command.current_dir(folder).env("GCP_API_ENDPOINT", endpoint).env("GCP_ACCESS_TOKEN", "any");
        command
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub fn run(lab: &Lab) -> Result<()> {
    let emulator = Emulator::start(lab)?;
    let near = emulator.url.clone();
    let far = delay::far_from(&near)?;
    let folder = lab.scratch();
    std::fs::create_dir(&folder)?;
    std::fs::write(
        folder.join("windlass.yaml"),
        "name: many\nvars: {version: 1.33.200-gke.70}\ngoogle: {project: acme-edge, location: us-west1}",
    )?;
    let sites = (0..CLUSTERS).map(site).collect::<Result<String>>()?;
    std::fs::write(folder.join("all.yaml"), example("admin/vmware.yaml")? + &sites)?;
    let windlass = |endpoint: &str, arguments: &[&str]| Emulator::client(lab, endpoint, &folder, arguments);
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

pub fn example(file: &str) -> Result<String> {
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
fn gcloud(endpoint: &str, config: &Path) -> Command {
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
