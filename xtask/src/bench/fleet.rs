//! How cost grows with the sites: plans on the emulator, and `validate` of many copies.

use std::fmt::Write;

use anyhow::Result;
use windlass_testkit::FaultProxy;

use super::google::{Emulator, example};
use super::lab::{Lab, PLAN};
use super::measure::{Usage, heading, succeed};

const COPIES: usize = 1000;
const OBJECTS: usize = 500;

pub fn run(lab: &Lab) -> Result<()> {
    heading(&["plan of sites with a pool each", "time", "CPU", "÷ CPU of 200", "memory", "requests", "for one site"]);
    let mut least = None;
    for (title, sites) in [("200 sites", 200), ("2,000 sites", 2000)] {
        let (emulator, folder) = (Emulator::start(lab)?, lab.scratch());
        let mut config =
            "name: many\nvars: {version: 1.33.200-gke.70}\ngoogle: {project: acme-edge, location: us-west1}\n\
            sources: [{path: admin.yaml}, {path: site.yaml, cluster: '*'}]\nclusters:\n"
                .to_owned();
        for n in 0..sites {
            let net = format!("10.{}.{}", 70 + n / 250, n % 250);
            writeln!(config, "  s{n}: {{from: VmwareCluster/s{n}, vars: {{town: Bend, net: {net}}}}}")?;
        }
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("windlass.yaml"), config)?;
        std::fs::write(folder.join("admin.yaml"), example("admin/vmware.yaml")?)?;
        std::fs::write(folder.join("site.yaml"), example("sites/vmware.yaml")?)?;
        let windlass = |endpoint: &str, arguments: &[&str]| Emulator::client(lab, endpoint, &folder, arguments);
        succeed(&mut windlass(&emulator.url, &["apply", "--yes", "--max-clusters", "64"]))?;

        let Usage { time, cpu, memory } = Usage::median(5, || windlass(&emulator.url, &PLAN))?;
        let proxy = FaultProxy::start(&emulator.url, None);
        let requests =
            |arguments: &[&str]| succeed(&mut windlass(proxy.url(), arguments)).map(|_| proxy.take_requests().len());
        let (all, one) = (requests(&PLAN)?, requests(&["plan", "--detailed-exitcode", "--cluster", "s7"])?);
        println!("| {title} | {time} | {cpu} | {} | {memory} | {all} | {one} |", cpu.over(*least.get_or_insert(cpu)));
    }

    let (stack, mut config) =
        (lab.stack(OBJECTS)?, "sources: [{path: templates, cluster: '*'}]\nclusters:\n".to_owned());
    (0..COPIES).try_for_each(|n| writeln!(config, "  s{n}: {{context: s{n}}}"))?;
    std::fs::write(stack.chart().join("windlass.yaml"), config)?;
    let Usage { time, memory, .. } = Usage::of(lab.windlass(&["validate"]).arg(stack.chart()))?;
    heading(&["`validate`", "time", "memory"]);
    println!("| 1,000 sites of {OBJECTS} objects each | {time} | {memory} |");
    Ok(())
}
