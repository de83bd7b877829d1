use insta::assert_snapshot;
use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_driver::Report;
use windlass_engine::{EffectKind, Outcome};
use windlass_model::{Code, Problem};

use super::samples::{change, effect, everywhere, fleet, plain, report, small};
use super::{Outline, markdown, plan};

fn text(report: &Report) -> String {
    plain(&plan(report, false))
}

fn comment(report: &Report, full: bool) -> String {
    let comment = markdown(report, full).to_string();
    assert!(comment.len() <= 65_536, "{}", comment.len());
    comment
}

#[test]
fn effects_come_first_and_changes_by_source() {
    assert_snapshot!(text(&small()), @r#"
    shops → prod

    Effects
      access   the group staff and till/audit may read most things in every Namespace
      delete   the claim cache is deleted, and its 20Gi of data with it
      restart  till's 3 Pods restart

    platform
      + ClusterRoleBinding/audit
          role: ClusterRole view
          subject: ServiceAccount till/audit
          subject: Group staff
      ~ ConfigMap/edge/proxy               files changed
          data["nginx.conf"]:
                listen 8080;
                location / {
            -     proxy_read_timeout 30s;
            +     proxy_read_timeout 90s;
                }
              }
      - PersistentVolumeClaim/edge/cache   no longer in the files; needs --allow-data-loss: its data goes with it
          storage: 20Gi

    till
      ~ 4 resources            files changed
          Deployment/till/till, Service/till/till, ServiceAccount/till/till, Role/till/till
          metadata.labels["helm.sh/chart"]: till-6.1.0 → till-6.2.0   also in 1 template
      ~ Deployment/till/till   files changed
          spec.template.spec.containers[till].image: registry.example/till:6.1.0 → registry.example/till:6.2.0
          spec.template.spec.containers[till].resources.limits.memory: 256Mi → 512Mi

    Drift   added by hand; an apply leaves it
      ! Deployment/till/till
          spec.template.spec.containers[till].securityContext.privileged: true   set by kubectl-edit

    effects, listed above: 1 access, 1 delete, 1 restart
    1 to create, 5 to update, 1 to delete, 12 unchanged
    "#);
}

#[test]
fn what_sites_share_is_shown_once_and_what_differs_by_site() {
    assert_snapshot!(text(&fleet(4)), @r#"
    shops → 4 clusters

    Effects
      unschedulable  till's new Pods fit no Node: none has 512Mi free   on shop-004
      access         the group staff and till/audit may read most things in every Namespace   on 3 clusters (shop-001, shop-002, shop-004)
      delete         the claim cache is deleted, and its 20Gi of data with it   on 3 clusters (shop-001, shop-002, shop-004)
      restart        till's 3 Pods restart   on 3 clusters (shop-001, shop-002, shop-004)

    platform
      + ClusterRoleBinding/audit           on 3 clusters (shop-001, shop-002, shop-004)
          role: ClusterRole view
          subject: ServiceAccount till/audit
          subject: Group staff
      ~ ConfigMap/edge/proxy               on 3 clusters (shop-001, shop-002, shop-004); files changed
          data["nginx.conf"]:
                listen 8080;
                location / {
            -     proxy_read_timeout 30s;
            +     proxy_read_timeout 90s;
                }
              }
      - PersistentVolumeClaim/edge/cache   on 3 clusters (shop-001, shop-002, shop-004); no longer in the files; needs --allow-data-loss: its data goes with it
          storage: 20Gi

    till
      ~ 4 resources            on 3 clusters (shop-001, shop-002, shop-004); files changed
          Deployment/till/till, Service/till/till, ServiceAccount/till/till, Role/till/till
          metadata.labels["helm.sh/chart"]: till-6.1.0 → till-6.2.0   also in 1 template
      ~ Deployment/till/till   on 3 clusters (shop-001, shop-002, shop-004); files changed
          spec.template.spec.containers[till].image: registry.example/till:6.1.0 → registry.example/till:6.2.0
          spec.template.spec.containers[till].resources.limits.memory: 256Mi → 512Mi
      ~ ConfigMap/till/flags   on 3 clusters (shop-001, shop-002, shop-004); files changed
          data.mode: slow → fast
          on shop-001: data.lane: 0 → 1
          on shop-002: data.lane: 0 → 2
          on shop-004: data.lane: 0 → 4

    Drift   added by hand; an apply leaves it
      ! shop-004:Deployment/till/till
          spec.template.spec.containers[till].securityContext.privileged: true   set by kubectl-edit

    on hold, so never written: shop-002 (refit until May)
    unreachable: shop-003 (no answer in 10 s)
    effects, listed above: 1 unschedulable, 1 access, 1 delete, 1 restart
    3 to create, 18 to update, 3 to delete, 48 unchanged; 1 cluster not planned
    "#);
}

#[test]
fn the_comment_says_the_same() {
    assert_snapshot!(comment(&small(), false), @r#"
    ### windlass: 1 to create, 5 to update, 1 to delete, 12 unchanged

    `shops` → `prod`

    #### Effects

    - **access** `the group staff and till/audit may read most things in every Namespace`
    - **delete** `the claim cache is deleted, and its 20Gi of data with it`
    - **restart** `till's 3 Pods restart`

    #### Changes

    ```diff
    @@ platform @@
    + ClusterRoleBinding/audit   create
          role: ClusterRole view
          subject: ServiceAccount till/audit
          subject: Group staff
    ! ConfigMap/edge/proxy   update; files changed
          data["nginx.conf"]:
                listen 8080;
                location / {
    -             proxy_read_timeout 30s;
    +             proxy_read_timeout 90s;
                }
              }
    - PersistentVolumeClaim/edge/cache   delete; no longer in the files; needs --allow-data-loss: its data goes with it
          storage: 20Gi
    @@ till @@
    ! 4 resources   update; files changed
          Deployment/till/till, Service/till/till, ServiceAccount/till/till, Role/till/till
          metadata.labels["helm.sh/chart"]: till-6.1.0 → till-6.2.0   also in 1 template
    ! Deployment/till/till   update; files changed
          spec.template.spec.containers[till].image: registry.example/till:6.1.0 → registry.example/till:6.2.0
          spec.template.spec.containers[till].resources.limits.memory: 256Mi → 512Mi
    ```

    #### Drift: added by hand, and left by an apply

    ```diff
    ! Deployment/till/till
          spec.template.spec.containers[till].securityContext.privileged: true   set by kubectl-edit
    ```
    "#);
}

#[test]
fn a_create_shows_what_matters_of_it() {
    let pod = json!({"containers": [{"image": "db:16", "ports": [{"containerPort": 5432}], "args": ["unseen"]}]});
    let claims = json!([{"spec": {"resources": {"requests": {"storage": "70Gi"}}}}]);
    let ports = json!([{"port": 80, "targetPort": "http"}, {"port": 53, "protocol": "UDP", "nodePort": 30053}]);
    let objects = [
        json!({"kind": "StatefulSet", "spec": {"replicas": 2, "template": {"spec": pod}, "volumeClaimTemplates": claims}}),
        json!({"kind": "Service", "spec": {"type": "NodePort", "ports": ports}}),
        json!({"kind": "Ingress", "spec": {"rules": [{"host": "a.example"}, {"host": "b.example"}]}}),
        json!({"kind": "Role", "rules": [{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["get", "list"]}]}),
        json!({"kind": "Secret", "stringData": {"password": "(secret)"}}),
        json!({"kind": "VmwareNodePool", "spec": {"config": {"replicas": 3, "cpus": 4, "memoryMb": 8192}}}),
    ];
    let create = |it: Value| change(None, ".", &format!("{}/a", it["kind"].as_str().unwrap()), Value::Null, it);
    let report = report(objects.map(create).into());
    assert_snapshot!(text(&report), @r"
    shops → prod

      + StatefulSet/a
          replicas: 2
          image: db:16
          ports: 5432
          storage: 70Gi
      + Service/a
          type: NodePort
          ports: 80 to http, 53/UDP (Node port 30053)
      + Ingress/a
          hosts: a.example, b.example
      + Role/a
          allows: get, list on * in apps
      + Secret/a
          keys: password
      + VmwareNodePool/a
          replicas: 3
          cpus: 4
          memory (MB): 8192

    6 to create
    ");
    assert!(plain(&plan(&report, true)).contains("- unseen"));
}

#[test]
fn a_crd_is_summed_up_by_versions_and_fields() {
    let crd = |versions: Value| json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {"versions": versions}});
    let version = |name: &str, served: bool, fields: Value| {
        let schema = json!({"properties": {"spec": {"properties": fields}}});
        json!({"name": name, "served": served, "schema": {"openAPIV3Schema": schema}})
    };
    let old = json!({"size": {"description": "old prose"}, "mode": {"enum": ["a"]}, "description": {"type": "string"}});
    let new =
        json!({"size": {"description": "new prose"}, "mode": {"enum": ["b"]}, "tls": {"properties": {"key": {}}}});
    let reworded = |prose: &str| json!({"size": {"description": prose}});
    let before =
        crd(json!([version("v0", true, json!({})), version("v1", true, old), version("v2", true, reworded("prose"))]));
    let after =
        crd(json!([version("v1", false, new), version("v2", true, reworded("")), version("v3", true, json!({}))]));
    let report = report(vec![change(None, ".", "CustomResourceDefinition/tills", before, after)]);
    assert_snapshot!(text(&report), @r"
    shops → prod

      ~ CustomResourceDefinition/tills   files changed
          version v1: 1 field removed, 1 field changed, 1 field added
            - spec.description
            ~ spec.mode (enum)
            + spec.tls
          version v2: only descriptions change
          version v3: added
          version v0: removed
          spec.versions[v1].served: true → false

    1 to update
    ");
    assert!(plain(&plan(&report, true)).contains("old prose → new prose"));
}

#[test]
fn a_flood_of_one_effect_leaves_the_others_on_the_first_screen() {
    let mut report = small();
    let flood = (0..500).map(|n| effect(None, EffectKind::Outage, "Service/a/b", &format!("service {n} goes dark")));
    report.effects.splice(..0, flood);
    let text = text(&report);
    let screen = text.lines().take(24).collect::<Vec<_>>().join("\n");
    assert!(screen.contains("3 Pods restart") && screen.contains("the group staff"), "{screen}");
    assert!(text.contains("service 499 goes dark"));
}

#[test]
fn a_comment_that_is_too_long_keeps_effects_and_deletions_and_says_what_it_lacks() {
    let mut report = small();
    let update = |n: usize| change(None, "big", &format!("ConfigMap/a/b{n}"), json!({"a": 0}), json!({"a": n + 1}));
    report.changes.splice(..0, (0..5_000).map(update));
    let comment = comment(&report, false);
    assert!(comment.contains("3 Pods restart") && comment.contains("- PersistentVolumeClaim/edge/cache"));
    // The small report has five entries, and each entry names its action after three spaces.
    let shown =
        ["   update", "   create", "   delete"].map(|action| comment.matches(action).count()).iter().sum::<usize>();
    assert!(comment.contains(&format!("one comment:** {} changes, and the details", 5_005 - shown)), "{shown}");

    let flood = (0..5_000).map(|n| effect(None, EffectKind::Outage, "Service/a/b", &format!("service {n} goes dark")));
    report.effects.splice(..0, flood);
    let comment = self::comment(&report, false);
    assert!(comment.contains("3 Pods restart") && comment.contains("more effects ("));
}

#[test]
fn the_verdict_is_true() {
    let verdict = |report: &Report| Outline::new(report, false).verdict();
    let broken = Report { problems: vec![Problem::error("no")], ..report(Vec::new()) };
    assert_eq!(verdict(&broken), "The plan is incomplete because of errors");
    let refused = Report { problems: vec![Problem::error("no").code(Code::Effect)], ..small() };
    assert_eq!(verdict(&refused), "1 to create, 5 to update, 1 to delete, 12 unchanged; the plan is refused");
    let mut ran = Report { run: Some(7), problems: broken.problems, ..small() };
    ran.changes[0].result = Some(Outcome::Done);
    assert_eq!(verdict(&ran), "Run 7 failed: 1 created, 12 unchanged, 6 left to do");
}

#[test]
fn a_reason_for_which_no_change_was_checked_is_given_once() {
    let mut report = small();
    report.changes.iter_mut().for_each(|change| change.unchecked = Some("you may only read".into()));
    assert_eq!(
        Outline::new(&report, false).unchecked(),
        ["not checked by the server: all 7 changes (you may only read)"]
    );
}

/// What is left of Markdown once its code is taken out, as CommonMark reads it.
fn outside_code(markdown: &str) -> String {
    let ticks = |text: &str| text.len() - text.trim_start_matches('`').len();
    let (mut prose, mut fence) = (String::new(), 0);
    for mut line in markdown.lines() {
        let bare = line.trim_start_matches(' ');
        if fence > 0 {
            let closes =
                line.len() - bare.len() < 4 && ticks(bare) >= fence && bare.trim_start_matches('`').trim().is_empty();
            fence = if closes { 0 } else { fence };
        } else if ticks(line) >= 3 && !line[ticks(line)..].contains('`') {
            fence = ticks(line);
        } else {
            while let Some(start) = line.find('`') {
                prose += &line[..start];
                let opening = ticks(&line[start..]);
                line = &line[start + opening..];
                let mut run = 0;
                while run != opening {
                    line = &line[line.find('`').expect("the code ends")..];
                    run = ticks(line);
                    line = &line[run..];
                }
            }
            prose += line;
        }
    }
    assert_eq!(fence, 0);
    prose
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_stays_in_code_and_the_comment_fits(
        pieces in prop::collection::vec(prop::sample::select(&["`", "```", "\n", "\r", "\n\n", " ", "§", "😀", "\x1b"][..]), 0..6),
        times in prop::sample::select(&[1, 2, 3_000][..]),
        full: bool,
    ) {
        let text: String = pieces.iter().map(|piece| piece.repeat(times)).collect();
        let prose = outside_code(&comment(&everywhere(&format!("{text}§{text}")), full));
        prop_assert!(!prose.contains('§'), "{}", prose);
    }

    /// However changes are gathered, each site's value for each resource can be read back.
    #[test]
    fn gathering_loses_and_invents_nothing(changes in prop::collection::btree_map((0..4, 0..4), [0..3, 0..3], 0..16)) {
        let (mut reported, mut expected) = (Vec::new(), Vec::new());
        for ((site, resource), [label, value]) in changes {
            let object = |label, value| json!({"metadata": {"labels": {"v": label}}, "value": value});
            let (site, resource) = (format!("s{site}"), format!("A/{resource}"));
            reported.push(change(Some(&site), ".", &resource, object(0, 0), object(label, value)));
            expected.extend((label > 0).then(|| format!("{site} {resource} metadata.labels.v: 0 → {label}")));
            expected.extend((value > 0).then(|| format!("{site} {resource} value: 0 → {value}")));
        }
        let (report, mut found) = (report(reported), Vec::new());
        for entry in Outline::new(&report, false).entries() {
            for (part, resource) in entry.parts.iter().flat_map(|part| entry.resources.iter().map(move |it| (part, it))) {
                for site in if part.only_on.is_empty() { &entry.clusters } else { &part.only_on } {
                    found.extend(part.blocks.iter().map(|block| format!("{site} {resource} {}", block.lines[0].text())));
                }
            }
        }
        expected.sort();
        found.sort();
        prop_assert_eq!(found, expected);
    }
}
