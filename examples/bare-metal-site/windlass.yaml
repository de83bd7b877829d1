# One site on bare metal: clusters on machines that you list by address, and an agent on every one of them.
#
#   windlass apply examples/bare-metal-site --sandbox

name: bare-metal-site

vars:
  version: 1.33.200-gke.70
  # To add a machine, add its address.
  machines: [10.50.1.21, 10.50.1.22, 10.50.1.23]

google:
  project: acme-edge
  location: us-west1

clusters:
  plant: {from: BareMetalCluster/bm-site}

sources:
  - path: clusters
  - path: app
