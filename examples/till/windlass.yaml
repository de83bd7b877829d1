# One chart on two sites, with an encrypted file of values.
#
#   export SOPS_AGE_KEY_FILE=examples/till/example-key.txt
#   windlass apply examples/till --sandbox
#   windlass apply examples/till --sandbox --var greeting=Welcome

name: till

vars:
  greeting: Hello

# With --sandbox, each context stands for a local cluster of its own.
clusters:
  shop-1: {context: shop-1, vars: {town: Astoria}}
  shop-2: {context: shop-2, vars: {town: Bend}}

sources:
  - chart: charts/till
    cluster: "*"
    namespace: till
    create-namespace: true
    values:
      - till.enc.yaml
      - {town: "${{ cluster.vars.town }}", greeting: "${{ vars.greeting }}"}
