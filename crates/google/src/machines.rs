//! The machines that an update gives up. What is on their disks is nothing that the files could put back.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::Value;
use windlass_engine::Loss;

use crate::kind::{Kind, Platform, Tier};
use crate::spec::at;

/// What is lost when a settable body becomes another.
pub(crate) fn loss(kind: &Kind, before: &Value, after: &Value) -> Option<Loss> {
    let machines = match (kind.platform, kind.tier) {
        (Platform::Vmware, Tier::Pool) => is_emptied(before, after)?.then(|| "all of its nodes".to_owned())?,
        (Platform::Vmware, _) => return None,
        (Platform::BareMetal, _) => {
            let (before, after) = (addresses(before)?, addresses(after)?);
            let removed: Vec<_> = before.difference(&after).map(ToString::to_string).collect();
            match &removed[..] {
                [] => return None,
                [one] => format!("the machine {one}"),
                several => format!("the machines {}", several.join(", ")),
            }
        }
    };
    Some(Loss { takes: vec![format!("{machines}, with the data on their disks")], only_if_named: false })
}

/// `None` while a size is not known. The change is judged again when it is.
fn is_emptied(before: &Value, after: &Value) -> Option<bool> {
    let sizes = |pool: &Value| {
        let count = |path: &str| if at(pool, path).is_null() { Some(0) } else { at(pool, path).as_u64() };
        let least = count("config.replicas")?.max(count("nodePoolAutoscaling.minReplicas")?);
        Some((least, least.max(count("nodePoolAutoscaling.maxReplicas")?)))
    };
    let ((least, most), (new_least, new_most)) = (sizes(before)?, sizes(after)?);
    Some((least > 0 && new_least == 0) || (most > 0 && new_most == 0))
}

/// Every machine of a pool, a control plane or a load balancer; `None` while an address is not known.
pub(crate) fn addresses(value: &Value) -> Option<BTreeSet<IpAddr>> {
    let below: Vec<_> = match value {
        Value::Object(fields) => match (fields.get("nodeIp"), fields.get("nodeConfigs")) {
            (Some(address), _) => return Some([address.as_str()?.parse().ok()?].into()),
            (_, Some(Value::String(_))) => return None,
            _ => fields
                .iter()
                .filter(|(key, _)| !matches!(key.as_str(), "labels" | "annotations"))
                .map(|it| it.1)
                .collect(),
        },
        Value::Array(items) => items.iter().collect(),
        _ => Vec::new(),
    };
    Some(below.into_iter().map(addresses).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn takes(kind: &str, before: &Value, after: &Value) -> Option<String> {
        loss(Kind::named(kind).unwrap(), before, after).map(|loss| loss.takes.concat())
    }

    #[test]
    fn only_a_vmware_pool_that_keeps_no_node_loses_data() {
        let fixed = |replicas: Value| json!({"config": {"replicas": replicas}});
        let scaled = |least: u8| json!({"nodePoolAutoscaling": {"minReplicas": least, "maxReplicas": 5}});
        let loses = |before: Value, after: Value| takes("VmwareNodePool", &before, &after).is_some();
        assert!(loses(fixed(3.into()), fixed(0.into())) && loses(fixed(3.into()), json!({})));
        assert!(loses(scaled(0), json!({})) && loses(fixed(3.into()), scaled(0)));
        assert!(!loses(fixed(3.into()), fixed(1.into())) && !loses(fixed(3.into()), scaled(1)));
        assert!(!loses(fixed(0.into()), json!({})) && !loses(fixed(3.into()), fixed("${{ later }}".into())));
    }

    #[test]
    fn a_bare_metal_machine_is_lost_wherever_it_was_listed() {
        let pool = |hosts: &[u8]| {
            let machines: Value = hosts.iter().map(|host| json!({"nodeIp": format!("10.0.0.{host}")})).collect();
            json!({"nodePoolConfig": {"nodeConfigs": machines}})
        };
        let cluster = |hosts: &[u8]| json!({"controlPlane": {"controlPlaneNodePoolConfig": pool(hosts)}});
        assert!(takes("BareMetalNodePool", &pool(&[1, 2]), &pool(&[1, 3])).unwrap().contains("machine 10.0.0.2,"));
        assert!(takes("BareMetalAdminCluster", &cluster(&[1, 2, 3]), &cluster(&[1])).unwrap().contains(".2, 10.0.0.3"));
        assert_eq!(takes("BareMetalCluster", &cluster(&[1, 2]), &cluster(&[3, 2, 1])), None);
    }
}
