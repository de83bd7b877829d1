# Three sites, from one definition for each platform and one set of apps.
#
#   windlass apply examples/fleet --sandbox
#   windlass apply examples/fleet --sandbox --var image=nginx:1.28 --stage shop-1 --stage '*'

name: fleet

vars:
  version: 1.33.200-gke.70
  image: nginx:1.27
  cpu: 100m

google:
  project: acme-edge
  location: us-west1

# To open a site, add a line. `net` is the start of its /24.
clusters:
  shop-1: {from: VmwareCluster/shop-1, vars: {kind: VmwareCluster, town: Astoria, net: 10.61.1}}
  shop-2: {from: VmwareCluster/shop-2, vars: {kind: VmwareCluster, town: Bend, net: 10.61.2}}
  depot-1: {from: BareMetalCluster/depot-1, vars: {kind: BareMetalCluster, town: Salem, net: 10.62.1}}

sources:
  - path: admin
  - {path: sites/vmware.yaml, cluster: "shop-*"}
  - {path: sites/bare-metal.yaml, cluster: "depot-*"}
  - {path: apps, cluster: "*", expand: true}
