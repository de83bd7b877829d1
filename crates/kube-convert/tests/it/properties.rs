use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use windlass_kube_convert::{convert, old_version, old_versions};

/// Values of any shape, under the keys that conversions look at.
fn misshapen() -> impl Strategy<Value = Value> {
    let key = "spec|metadata|template|labels|selector|rules|http|paths|backend|servicePort|webhooks|subjects|kind|name\
               |versions|validation|openAPIV3Schema|properties|metrics|object|target|endpoints|topology|devices|basic";
    let leaf = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), "User|\\*|".prop_map(Value::from)];
    leaf.prop_recursive(5, 60, 6, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((key, inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_shape_ends_in_a_current_version_or_an_error(part in misshapen()) {
        let current = |api: &str, kind: &str| old_version(api, kind).is_none();
        for (row, kind) in old_versions().iter().map(|row| (row, row.kinds[0])) {
            let mut object = Value::from_iter(["spec", "metadata", "webhooks", "subjects", "endpoints"].map(|key| (key, part.clone())));
            object["apiVersion"] = row.api_version.into();
            object["kind"] = kind.into();
            if let Ok(converted) = convert(&object, current) {
                prop_assert_eq!(convert(&converted.unwrap().object, current), Ok(None));
            }
        }
    }
}
