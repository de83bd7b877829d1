name: fuzz
google: {project: acme, location: us-west1}
clusters:
  site: {context: site, vars: {vip: 10.1.0.10}}
vars:
  version: 1.32.100-gke.106
  workers: 3
  machines: [10.50.1.21, 10.50.1.22, 10.50.1.23]
  labels: {tier: édge, zone: ''}
sources:
  - {path: app, expand: true}
