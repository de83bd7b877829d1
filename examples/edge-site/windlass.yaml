# One site: its clusters on vSphere, and an app on them. Rehearse it with
#
#   windlass apply --sandbox

name: edge-site

# Change these here, or for one run with `--var workers=5`.
vars:
  version: 1.33.200-gke.70
  workers: 3

google:
  project: acme-edge
  location: us-west1

# Kubernetes objects go to the user cluster below, through Connect Gateway.
clusters:
  site: {from: VmwareCluster/vm-site}

sources:
  - path: clusters
  - path: app
